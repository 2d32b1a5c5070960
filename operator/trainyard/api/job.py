"""A TrainingJob as read from the API server."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pydantic import ValidationError

from trainyard.api import group, member_lists, names, templating
from trainyard.api.model import Json, epoch, first_problem
from trainyard.api.spec import Spec
from trainyard.api.status import Status


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    namespace: str
    uid: str
    spec: Spec
    """What the job runs with: its own spec, merged over its template's once that is pinned."""
    status: Status
    version: int = 0
    generation: int = 1
    created: float = 0.0
    deleting: bool = False
    spec_error: str | None = None
    """Why the spec could not be read, in which case `spec` describes nothing to run."""
    labels: Mapping[str, str] = field(default_factory=dict)
    later_version: int | None = None
    """The version of status.group, if a later release wrote it. `status` then has no group."""
    unmerged: Spec | None = None
    """The job's own spec, if `spec` has a template merged in."""

    @classmethod
    def parse(cls, body: Json) -> "Job":
        # Unknown fields are ignored because an upgrade changes the CRD, and so its defaults, before the operator.
        try:
            spec, error = Spec.model_validate(body["spec"], extra="ignore"), None
        except ValidationError as invalid:
            kept = {key: body["spec"][key] for key in ("suspend", "ttlSecondsAfterFinished") if key in body["spec"]}
            spec, error = Spec.model_validate(kept), first_problem("spec", invalid)
        status, later_version = _read_status(body.get("status") or {})
        metadata = body["metadata"]
        return cls(
            name=metadata["name"],
            namespace=metadata["namespace"],
            uid=metadata["uid"],
            spec=spec,
            status=status,
            version=int(metadata["resourceVersion"]),
            generation=metadata["generation"],
            created=epoch(metadata["creationTimestamp"]),
            deleting="deletionTimestamp" in metadata,
            spec_error=error,
            labels=metadata.get("labels", {}),
            later_version=later_version,
        ).with_template()

    @property
    def own_spec(self) -> Spec:
        return self.unmerged or self.spec

    def with_template(self) -> "Job":
        """Return the job with the template that its status pins merged into its spec."""
        own, pinned = self.own_spec, self.status.template
        if pinned and pinned.name == own.template:
            with contextlib.suppress(ValueError):  # after an edit, which the operator is about to check
                return replace(self, spec=templating.merged(own, pinned.spec), unmerged=own)
        return replace(self, spec=own, unmerged=None) if self.unmerged else self

    @property
    def reference(self) -> Json:
        return {"apiVersion": names.API_VERSION, "kind": names.KIND, "name": self.name, "uid": self.uid}


def _read_status(stored: Json) -> tuple[Status, int | None]:
    """Return the status, and the version of its group if a later release wrote it."""
    later = None
    match stored:
        case {"group": {"version": int(version)}} if version > group.VERSION:
            stored, later = stored | {"group": None}, version
    try:
        return member_lists.with_records(Status.model_validate(stored, extra="ignore")), later
    except ValidationError as invalid:
        if later:
            return Status(), later
        raise ValueError(first_problem("status", invalid)) from None
