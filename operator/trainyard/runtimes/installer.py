"""The init container, which brings the agent out of the operator's image and the job's code from wherever it is."""

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.runtimes import paths
from trainyard.runtimes.environment import literal
from trainyard.runtimes.sizing import Size
from trainyard.settings import Settings

OF_THE_IMAGE = ("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD")
"""Variables that suit only the training container's image, and are not passed on to the operator's."""


def container(job: Job, settings: Settings, size: Size, mounts: list[Json]) -> Json:
    arguments = ["--library", paths.LIBRARY] if job.spec.has_agent else []
    if job.spec.trainer:  # its image has the checkpoint package that it was built against
        arguments.append("--agent-only")
    # The trainer's own CPU and memory: the pod then needs no more than it did, keeps its QoS class and suits any quota.
    resources = {
        kind: {name: value for name, value in values.items() if name in ("cpu", "memory")}
        for kind, values in size.resources.items()
    }
    return {
        "name": names.INSTALLER,
        "image": settings.agent_image,
        "imagePullPolicy": settings.image_pull_policy,
        "command": ["python3", "-I", "-m", "trainyard_installer", *arguments, *map(literal, _code_arguments(job))],
        "resources": resources,
        "volumeMounts": mounts,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def with_access_of(job: Job, trainer: Json) -> Json:
    """Return a template that lets the installer reach S3 as this container would."""
    if not (job.spec.code and job.spec.code.uri):
        return {}
    access = {
        "env": [variable for variable in trainer["env"] if variable["name"] not in OF_THE_IMAGE],
        "envFrom": trainer.get("envFrom", []),
        "volumeMounts": [mount for mount in trainer.get("volumeMounts", []) if mount["mountPath"] != paths.CODE],
    }
    return {"spec": {"initContainers": [{"name": names.INSTALLER, **access}]}}


def _code_arguments(job: Job) -> list[str]:
    if not (code := job.spec.code):
        return []
    if not code.uri:
        return [f"--code={paths.CODE}", f"--{'files' if code.files else 'config-map'}={paths.FILES}"]
    pinned = job.status.group and job.status.group.code
    version = [f"--version={pinned.version}"] if pinned and pinned.version else []
    return [f"--code={paths.CODE}", f"--uri={code.uri}", *version]
