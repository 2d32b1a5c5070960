"""Making the manifest of a job that goes on from an old one."""

import re

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.client.errors import TrainyardError
from trainyard.client.manifests import checking
from trainyard.client.submitting.credentials import SOURCES


def check_stopped(job: Job) -> None:
    """Raise unless a job on the cluster has stopped, since a successor takes its checkpoint location over."""
    if not job.status.finished_or_suspended:
        raise TrainyardError(f"{job.name} is {job.status.phase}, and would lose its checkpoints. Suspend it first")


def successor(old: Job, name: str | None) -> tuple[Json, tuple[str, ...]]:
    """Return the new manifest, and the kinds of credentials that were copied for the old job and go with it."""
    if old.spec_error:
        raise TrainyardError(f"this command cannot read the spec of {old.name}: {old.spec_error}")
    spec = old.own_spec.model_dump(mode="json", exclude_none=True, exclude_unset=True, exclude={"suspend"})
    if old.status.artifacts and old.status.store:
        spec["artifacts"] = spec.get("artifacts", {}) | {"from": old.status.store}
    synced = [kind for kind, to in SOURCES.items() if spec.get(to.field, {}).get("secretName") == f"{old.name}-{kind}"]
    stem = re.sub(f"-[{checking.SUFFIX_LETTERS}]{{5}}$", "", old.name)
    metadata = {"labels": dict(old.labels)} if old.labels else {}
    manifest = {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": metadata, "spec": spec}
    return checking.job_manifest(manifest, name or checking.fresh_name(stem)), tuple(synced)
