"""Names, labels and owner references of a job's children."""

import functools
import hashlib
import re

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json

ACTED_ON = re.compile(
    r"app\.kubernetes\.io/(instance|managed-by)$"  # Argo CD and Helm take these for signs that an object is theirs
    r"|([^/]*\.)?(argoproj\.io|fluxcd\.io|helm\.sh|(applyset|kubectl)\.kubernetes\.io"
    r"|(kueue|scheduling)\.x-k8s\.io|ray\.io|trainyard\.dev|volcano\.sh)/"
)
"""Labels that would make another controller admit, adopt or prune a pod."""


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:6]


def pod_name(job: Job, member_id: int, serial: int) -> str:
    """Return a name that is the same for every try at one pod, and differs for its successor and for a later job."""
    return f"{job.name}-{member_id}-{_suffix(job.uid, serial)}"


@functools.lru_cache(256)
def _suffix(uid: str, serial: int) -> str:
    return digest(uid, serial)


def service_name(job: Job) -> str:
    return f"{job.name}-{digest(job.uid)}"


def ray_cluster_name(job: Job) -> str:
    """Return a name of at most 50 characters, beyond which KubeRay shortens the names that it derives."""
    ray = job.status.group and job.status.group.ray
    return f"{job.name[:43]}-{digest(job.uid, 'ray', ray.serial if ray else 0)}"


def pod_group_name(job: Job) -> str:
    return f"{job.name}-{digest(job.uid, 'group', job.status.group.admission if job.status.group else 0)}"


def host_name(job: Job, member_id: int) -> str:
    return f"{job.name}-{member_id}"


def inherited_labels(job: Job) -> dict[str, str]:
    return {name: value for name, value in job.labels.items() if not ACTED_ON.match(name)}


def metadata(job: Job, name: str) -> Json:
    return {
        "name": name,
        "namespace": job.namespace,
        "labels": {names.JOB_LABEL: job.name, "app.kubernetes.io/managed-by": "trainyard"},
        "ownerReferences": [job.reference | {"controller": True, "blockOwnerDeletion": True}],
    }
