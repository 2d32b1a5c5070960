"""What a job's pod mounts, and the ConfigMap that carries its code."""

import json

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.runtimes import naming, paths
from trainyard.runtimes.sizing import Size

Mounted = tuple[Json, Json]
"""A volume and its mount."""


def _mounted(name: str, path: str, source: Json, **options: object) -> Mounted:
    return {"name": name, **source}, {"name": name, "mountPath": path, **options}


LIBRARY = _mounted("trainyard-lib", paths.LIBRARY, {"emptyDir": {}})
CODE = _mounted("trainyard-code", paths.CODE, {"emptyDir": {}})


def _code_name(job: Job, files: dict[str, str]) -> str:
    return f"{job.name}-code-{naming.digest(job.uid, json.dumps(files, sort_keys=True))}"


def code_config_map(job: Job, files: dict[str, str]) -> Json:
    """Return the ConfigMap that holds these files. Its keys are numbers, because a key cannot hold a path."""
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": naming.metadata(job, _code_name(job, files)),
        "immutable": True,
        "data": {str(key): files[path] for key, path in enumerate(sorted(files))},
    }


def for_installer(job: Job) -> list[Mounted]:
    mounted = [LIBRARY] if job.spec.has_agent else []
    if not (code := job.spec.code):
        return mounted
    source: Json = {"name": code.config_map}
    if code.files:
        items = [{"key": str(key), "path": path} for key, path in enumerate(sorted(code.files))]
        source = {"name": _code_name(job, code.files), "items": items}
    return [*mounted, CODE] + [_mounted("trainyard-files", paths.FILES, {"configMap": source})] * (not code.uri)


def for_trainer(job: Job, size: Size) -> list[Mounted]:
    spec = job.spec
    mounted = [
        _mounted("trainyard-home", paths.HOME, {"emptyDir": {}}),
        _mounted("trainyard-tmp", "/tmp", {"emptyDir": {}}),
        _mounted("trainyard-shm", "/dev/shm", {"emptyDir": {"medium": "Memory", "sizeLimit": size.shared_memory}}),
    ]
    if spec.has_agent:
        token = {"serviceAccountToken": {"audience": names.TOKEN_AUDIENCE, "path": "token", "expirationSeconds": 3600}}
        mounted += [
            LIBRARY,
            _mounted("trainyard-run", paths.RUN, {"emptyDir": {"medium": "Memory"}}),
            _mounted("trainyard-token", paths.TOKEN, {"projected": {"sources": [token]}}, readOnly=True),
        ]
    if spec.keeps_snapshots:
        mounted.append(_mounted("trainyard-memory", paths.MEMORY, {"emptyDir": {"medium": "Memory"}}))
    if job.status.store:
        mounted.append(_mounted("trainyard-exchange", paths.EXCHANGE, {"emptyDir": {}}))
    if spec.code or spec.interactive:
        mounted.append(CODE)
    if spec.s3 and spec.s3.secret_name:
        # Files follow a rotated Secret, unlike variables. Optional, so that a missing Secret is named by the
        # variables' error in the pod's status and not only in an Event.
        source = {"secret": {"secretName": spec.s3.secret_name, "optional": True}}
        mounted.append(_mounted("trainyard-s3", paths.S3_KEYS, source, readOnly=True))
    if spec.hdfs and spec.hdfs.config_map:
        source = {"configMap": {"name": spec.hdfs.config_map}}
        mounted.append(_mounted("trainyard-hadoop", paths.HADOOP, source, readOnly=True))
    mounted += _users_volumes(job)
    return list({mount["mountPath"].rstrip("/"): (volume, mount) for volume, mount in mounted}.values())


def _users_volumes(job: Job) -> list[Mounted]:
    mounted = []
    for volume in job.spec.volumes or []:
        source: Json = (
            {"persistentVolumeClaim": {"claimName": volume.claim_name}}
            if volume.claim_name
            else {"configMap": {"name": volume.config_map}}
        )
        options = {key: value for key, value in volume.to_json().items() if key in ("subPath", "readOnly")}
        # Named by its source: a pod that lists one claim as two volumes never starts.
        mounted.append(_mounted(f"volume-{naming.digest(source)}", volume.mount_path, source, **options))
    return mounted
