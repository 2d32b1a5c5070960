"""The variables of a training container that do not depend on its runtime."""

import json

from trainyard.api.artifacts import Artifacts
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.api.spec import S3, Spec
from trainyard.runtimes import image, paths
from trainyard.runtimes.sizing import Size
from trainyard.settings import Settings

S3_KEYS = {"AWS_ACCESS_KEY_ID": False, "AWS_SECRET_ACCESS_KEY": False, "AWS_SESSION_TOKEN": True}  # name: optional
PASSING_VOLUMES = {"emptyDir", "ephemeral", "configMap", "secret", "projected", "downwardAPI", "image"}


def literal(text: str) -> str:
    """Return the text escaped, so that the kubelet expands no $(NAME) in it."""
    return text.replace("$", "$$")


def variables(values: dict[str, object]) -> list[Json]:
    return [{"name": name, "value": literal(str(value))} for name, value in values.items() if value is not None]


def job_variables(job: Job, size: Size, settings: Settings) -> list[Json]:
    values: dict[str, object] = {
        "HOME": None if image.keeps_user(job.spec) else paths.HOME,
        "USER": "trainer",  # torch asks for the name of a UID that /etc/passwd lacks
        "OMP_NUM_THREADS": size.threads,
        "TRAINYARD_JOB": job.name,
        "TRAINYARD_JOB_UID": job.uid,
        "TRAINYARD_ATTEMPT": job.status.attempt,
        "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": job.spec.timeouts.grace_seconds,  # torchrun's own is 30 s
        "TRAINYARD_RESUME_FROM": job.status.saved and job.status.saved.uri,
        "TRAINYARD_S3_KEYS": job.spec.s3 and job.spec.s3.secret_name and paths.S3_KEYS,
        "HADOOP_CONF_DIR": job.spec.hdfs and job.spec.hdfs.config_map and paths.HADOOP,
    }
    return variables(values) + portable_variables(job, settings)


def portable_variables(job: Job, settings: Settings) -> list[Json]:
    """Return the variables that mean the same outside the job's pods."""
    s3, checkpoint = job.spec.s3 or S3(), job.spec.checkpoint
    region = s3.region or settings.s3_region
    values: dict[str, object] = {
        "PYTHONUNBUFFERED": 1,
        "TRAINYARD_CHECKPOINT_URI": checkpoint and checkpoint.uri,
        "TRAINYARD_CHECKPOINT_EVERY_STEPS": checkpoint and checkpoint.every_steps,
        "TRAINYARD_CHECKPOINT_EVERY_SECONDS": checkpoint and checkpoint.every_seconds,
        "TRAINYARD_CHECKPOINT_KEEP": checkpoint and checkpoint.keep,
        "TRAINYARD_CHECKPOINT_RESUME": checkpoint and checkpoint.resume,
        "TRAINYARD_CHECKPOINT_AUTOMATIC": 1 if checkpoint and checkpoint.automatic else None,
        "AWS_ENDPOINT_URL": s3.endpoint or settings.s3_endpoint,
        "AWS_REGION": region,
        "AWS_DEFAULT_REGION": region,
        "HADOOP_USER_NAME": job.spec.hdfs and job.spec.hdfs.user,
    }
    secrets = [from_secret(key, s3.secret_name, key, optional) for key, optional in S3_KEYS.items() if s3.secret_name]
    if hub := job.spec.hugging_face:
        secrets.append(from_secret("HF_TOKEN", hub.secret_name, "HF_TOKEN"))
    return variables(values) + secrets


def from_secret(name: str, secret: str, key: str, optional: bool = False) -> Json:
    return {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key, "optional": optional}}}


def agent_variables(spec: Spec, size: Size, settings: Settings) -> list[Json]:
    values: dict[str, object] = {
        "TRAINYARD_CHANNEL": f"https://{settings.channel_host}:{settings.channel_port}",
        "TRAINYARD_CHANNEL_CA": settings.channel_ca,
        "TRAINYARD_CHANNEL_TOKEN": f"{paths.TOKEN}/token",
        "TRAINYARD_RUN": paths.RUN,
        "TRAINYARD_TOTAL_STEPS": spec.progress and spec.progress.total_steps,
        "TRAINYARD_OVERRIDDEN": ",".join(image.overridden(spec)) or None,
        "TRAINYARD_CHECK_GPUS": "held" if size.has_nvidia else "claimed" if size.claims else None,
        "TRAINYARD_PROBE_SECONDS": settings.probe_seconds or None,
        "TRAINYARD_MEMORY_VOLUME": paths.MEMORY if spec.keeps_snapshots else None,
    }
    fields = {"TRAINYARD_POD_IP": "status.podIP"}
    if spec.keeps_snapshots:
        fields["TRAINYARD_NODE_NAME"] = "spec.nodeName"
    of_the_pod = [{"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in fields.items()]
    return variables(values) + of_the_pod


def store_variables(job: Job) -> list[Json]:
    """Return the variables that tell the agent what to keep. The store and the checkpoints are no artifacts."""
    if not job.status.store:
        return []
    artifacts, checkpoint = job.spec.artifacts or Artifacts(), job.spec.checkpoint
    skipped = [job.status.store.rsplit("/", 2)[0], *([f"{checkpoint.uri}/checkpoints"] if checkpoint else [])]
    options = {
        "paths": artifacts.paths or [],
        "skipped": [path.removeprefix("file://") for path in skipped],
        "resume": artifacts.resume and artifacts.resume.to_json(),
    }
    return variables({"TRAINYARD_EXCHANGE": paths.EXCHANGE, "TRAINYARD_ARTIFACTS": json.dumps(options)})


def derived_variables(container: Json, pod: Json) -> list[Json]:
    """Return what only the finished pod can tell: which folders outlive it, which variables are secret, and whether
    the agent may empty its shared memory."""
    lasting = {volume["name"] for volume in pod["volumes"] if not PASSING_VOLUMES & volume.keys()}
    mounts = [mount["mountPath"] for mount in container["volumeMounts"] if mount.get("name") in lasting]
    secret = [variable["name"] for variable in container["env"] if "secretKeyRef" in variable.get("valueFrom", {})]
    values: dict[str, object] = {
        "TRAINYARD_LASTING_PATHS": json.dumps(mounts),
        "TRAINYARD_SECRET_NAMES": json.dumps(secret),
        "TRAINYARD_OWN_SHARED_MEMORY": 1 if _owns_shared_memory(container, pod, lasting) else None,
    }
    return variables(values)


def _owns_shared_memory(container: Json, pod: Json, lasting: set[str]) -> bool:
    """Return whether no sidecar, lasting volume or host process shares /dev/shm with the training container."""
    ours = {mount.get("name") for mount in container["volumeMounts"] if mount["mountPath"].rstrip("/") == "/dev/shm"}
    sidecars = pod["containers"][1:] + [init for init in pod.get("initContainers", []) if init.get("restartPolicy")]
    theirs = {mount.get("name") for sidecar in sidecars for mount in sidecar.get("volumeMounts", [])}
    return bool(ours) and not ours & (lasting | theirs) and not pod.get("hostIPC")
