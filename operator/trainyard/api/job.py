"""A TrainingJob as read from the API server."""

from dataclasses import dataclass

from pydantic import ValidationError

from trainyard.api import names
from trainyard.api.model import Json, epoch, first_problem
from trainyard.api.spec import Spec
from trainyard.api.status import Status


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    namespace: str
    uid: str
    spec: Spec
    status: Status
    version: int = 0
    generation: int = 1
    created: float = 0.0
    deleting: bool = False
    spec_error: str | None = None
    """Why the spec could not be read, in which case `spec` describes nothing to run."""

    @classmethod
    def parse(cls, body: Json) -> "Job":
        # Unknown fields are ignored because an upgrade changes the CRD, and so its defaults, before the operator.
        try:
            spec, error = Spec.model_validate(body["spec"], extra="ignore"), None
        except ValidationError as invalid:
            kept = {key: body["spec"][key] for key in ("suspend", "ttlSecondsAfterFinished") if key in body["spec"]}
            spec, error = Spec.model_validate(kept), first_problem("spec", invalid)
        try:
            status = Status.model_validate(body.get("status") or {}, extra="ignore")
        except ValidationError as invalid:
            raise ValueError(first_problem("status", invalid)) from None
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
        )

    @property
    def reference(self) -> Json:
        return {"apiVersion": names.API_VERSION, "kind": names.KIND, "name": self.name, "uid": self.uid}
