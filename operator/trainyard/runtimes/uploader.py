"""Builds the sidecar that takes a job's history and artifacts to its store."""

from trainyard.api import names
from trainyard.api.artifacts import Artifacts
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.runtimes import paths
from trainyard.runtimes.environment import literal
from trainyard.runtimes.image import user_of
from trainyard.runtimes.installer import OF_THE_IMAGE
from trainyard.runtimes.sizing import Size
from trainyard.runtimes.stores import keeps_files
from trainyard.settings import Settings

REQUESTS = {"cpu": "10m", "memory": "64Mi"}
HISTORY_REQUESTS = {"cpu": "0", "memory": "0"}
"""The requests for history alone. A job that gets a store unasked must still fit its nodes and its queue."""
LIMITS = {"cpu": "1", "memory": "512Mi"}
HISTORY_LIMITS = {"cpu": "250m", "memory": "256Mi"}
OF_THE_TRAINER = {f"trainyard-{name}" for name in ("code", "home", "lib", "memory", "run", "tmp", "token")}
"""The volumes that the uploader has no use for."""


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
    access = {
        "env": [variable for variable in trainer["env"] if variable["name"] not in unwanted],
        "envFrom": own.get("envFrom", trainer.get("envFrom", [])),
        "volumeMounts": [mount for mount in mounts if mount.get("name") not in OF_THE_TRAINER],
        "securityContext": user_of(trainer) | own.get("securityContext", {}),
    }
    return {"spec": {"initContainers": [{"name": names.UPLOADER, **access}]}}


def _resources(size: Size, spec: Spec) -> Json:
    """Return the sidecar's resources.

    It has a limit wherever the training container has one, as a quota may demand. In a Guaranteed pod its requests
    equal its limits, so that the pod keeps that class and with it its whole cores.
    """
    requests, limits = size.resources["requests"], size.resources["limits"]
    least, most = (REQUESTS, LIMITS) if keeps_files(spec) else (HISTORY_REQUESTS, HISTORY_LIMITS)
    limited = {name: amount for name, amount in most.items() if name in limits}
    guaranteed = all(name in limits and requests.get(name, limits[name]) == limits[name] for name in LIMITS)
    return {"requests": limited if guaranteed else least, "limits": limited}
