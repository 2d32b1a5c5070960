"""Chooses the folder that a job's history and artifacts go to."""

import posixpath
from datetime import UTC, datetime

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.runtimes.environment import PASSING_VOLUMES
from trainyard.settings import Settings

NONE = "none"
"""The value of spec.store with which a job does without one."""


def job_folder(job: Job, settings: Settings) -> str | None:
    """Return the job's own folder in its store, or None. A job keeps its folder unless its spec names another store."""
    spec, kept = job.spec, job.status.store
    if not spec.has_agent or spec.store == NONE:
        return None
    if kept and (not spec.store or kept.startswith(f"{spec.store.rstrip('/')}/")):
        return kept
    beside_checkpoints = spec.checkpoint and f"{spec.checkpoint.uri.rstrip('/')}/jobs"
    choices = [spec.store] if spec.store else [settings.store, beside_checkpoints]
    if not (store := next((store for store in choices if store and _lasts(store, spec, settings)), None)):
        return None
    created = datetime.fromtimestamp(job.created, UTC).strftime("%Y%m%d-%H%M%S")
    return f"{store.rstrip('/')}/{job.namespace}/{job.name}.{created}.{job.uid[:8]}"


def endpoint_of(folder: str | None, spec: Spec, settings: Settings) -> str | None:
    on_s3 = folder and folder.startswith(("s3://", "s3a://"))
    return ((spec.s3 and spec.s3.endpoint) or settings.s3_endpoint) if on_s3 else None


def why_no_store(spec: Spec, folder: str | None) -> str | None:
    """Return why a job that asks for its work to be kept has nowhere to keep it."""
    names_store = spec.store not in (None, NONE)
    if folder or not (spec.artifacts or names_store):
        return None
    problem = f"The store {spec.store} would be lost with the pods." if names_store else "Artifacts need a store."
    return f"{problem} Set store to a place on S3 or HDFS, or to a folder on a claim in volumes."


def keeps_files(spec: Spec) -> bool:
    return bool(spec.artifacts or (spec.checkpoint and spec.checkpoint.automatic))


def _lasts(store: str, spec: Spec, settings: Settings) -> bool:
    """Return whether the place is on a server, or on a volume that outlives the pods."""
    if "://" in store and not store.startswith("file://"):
        return True
    if spec.ray and spec.ray.address:  # the submitter's pod has none of the job's volumes
        return False
    mounts = [volume.mount_path for volume in spec.volumes or [] if volume.claim_name]
    mounts += _lasting_mounts([settings.pod_template, spec.pod_template or {}]) + ["/"] * settings.local
    path = posixpath.normpath(store.removeprefix("file://"))
    return any(f"{path}/".startswith(f"{mount.rstrip('/')}/") for mount in mounts)


def _lasting_mounts(templates: list[Json]) -> list[str]:
    try:
        pods = [template.get("spec", {}) for template in templates]
        lasting = {v["name"] for pod in pods for v in pod.get("volumes", []) if not PASSING_VOLUMES & v.keys()}
        trainers = [c for pod in pods for c in pod.get("containers", []) if c["name"] == names.CONTAINER]
        return [str(m["mountPath"]) for c in trainers for m in c.get("volumeMounts", []) if m["name"] in lasting]
    except (LookupError, TypeError, AttributeError):  # building the pod says what is wrong with the template
        return []
