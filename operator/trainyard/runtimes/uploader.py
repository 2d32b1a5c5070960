"""Where a job's history and artifacts go, and the sidecar that takes them there."""

import posixpath
from datetime import UTC, datetime

from trainyard.api import names
from trainyard.api.artifacts import Artifacts
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.runtimes import paths
from trainyard.runtimes.environment import PASSING_VOLUMES, literal
from trainyard.runtimes.installer import OF_THE_IMAGE
from trainyard.runtimes.sizing import Size
from trainyard.settings import Settings

NONE = "none"
"""The value of spec.store with which a job does without one."""
REQUESTS = {"cpu": "10m", "memory": "64Mi"}
HISTORY_REQUESTS = {"cpu": "0", "memory": "0"}
"""A job may get its store by default, and must still fit the nodes and the queue that it fitted without one."""
LIMITS = {"cpu": "1", "memory": "512Mi"}
HISTORY_LIMITS = {"cpu": "250m", "memory": "256Mi"}
OF_THE_TRAINER = {f"trainyard-{name}" for name in ("code", "home", "lib", "memory", "run", "tmp", "token")}
"""The volumes that the uploader has no use for."""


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
    if folder or not (spec.artifacts or spec.store not in (None, NONE)):
        return None
    problem = (
        f"The store {spec.store} would be lost with the pods."
        if spec.store not in (None, NONE)
        else "Artifacts need a store."
    )
    return f"{problem} Set store to a place on S3 or HDFS, or to a folder on a claim in volumes."


def keeps_files(spec: Spec) -> bool:
    return bool(spec.artifacts or (spec.checkpoint and spec.checkpoint.automatic))


def container(job: Job, settings: Settings, size: Size) -> Json:
    artifacts = job.spec.artifacts or Artifacts()
    options = [f"--folder={job.status.store}", f"--quiet-seconds={artifacts.quiet}"]
    options += [f"--from={artifacts.from_}"] * bool(artifacts.from_)
    return {
        "name": names.UPLOADER,
        "image": settings.agent_image,
        "imagePullPolicy": settings.image_pull_policy,
        "restartPolicy": "Always",
        "command": ["python3", "-I", "-m", "trainyard_uploader", f"--exchange={paths.EXCHANGE}"],
        "args": list(map(literal, options)),
        "resources": _resources(size, job.spec),
    }


def with_access_of(trainer: Json, pod: Json) -> Json:
    """Return a template that gives the uploader the training container's access to the store. Its own settings win."""
    if not (own := next((c for c in pod.get("initContainers", []) if c["name"] == names.UPLOADER), None)):
        return {}
    unwanted = {*OF_THE_IMAGE, "TRAINYARD_CHANNEL_CA", *(variable["name"] for variable in own.get("env", []))}
    mounts = [mount for mount in trainer.get("volumeMounts", []) if mount["mountPath"].rstrip("/") != "/dev/shm"]
    user = {key: value for key, value in trainer.get("securityContext", {}).items() if key.startswith("runAs")}
    access = {
        "env": [variable for variable in trainer["env"] if variable["name"] not in unwanted],
        "envFrom": own.get("envFrom", trainer.get("envFrom", [])),
        "volumeMounts": [mount for mount in mounts if mount.get("name") not in OF_THE_TRAINER],
        "securityContext": user | own.get("securityContext", {}),
    }
    return {"spec": {"initContainers": [{"name": names.UPLOADER, **access}]}}


def _resources(size: Size, spec: Spec) -> Json:
    """Limit what the trainer limits, as a quota may demand. Keep a pod Guaranteed, which gives it whole cores."""
    requests, limits = size.resources["requests"], size.resources["limits"]
    least, most = (REQUESTS, LIMITS) if keeps_files(spec) else (HISTORY_REQUESTS, HISTORY_LIMITS)
    limited = {name: amount for name, amount in most.items() if name in limits}
    guaranteed = all(name in limits and requests.get(name, limits[name]) == limits[name] for name in LIMITS)
    return {"requests": limited if guaranteed else least, "limits": limited}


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
