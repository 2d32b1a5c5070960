"""The records that the client makes of the API server's objects: jobs, Events, pods and log lines."""

import re
from dataclasses import dataclass

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json, epoch
from trainyard.api.status import public_status
from trainyard.api.text import plain

RANK_PREFIX = re.compile(rb"\[rank (\d{1,9})\] ")
TERMINATING = "Terminating"
"""The state of a pod that is being deleted."""


@dataclass(frozen=True, slots=True)
class Event:
    time: float
    reason: str
    message: str
    warning: bool
    name: str = ""

    @classmethod
    def parse(cls, body: Json) -> "Event":
        time = epoch(body.get("lastTimestamp") or body["metadata"]["creationTimestamp"])
        reason, message = plain(body.get("reason", "")), plain(body.get("message", ""))
        return cls(time, reason, message, body.get("type") == "Warning", body["metadata"]["name"])


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    node_rank: int | None
    """The pod's node rank, or None for a spare and for a pod that KubeRay made."""
    role: str
    host: str | None
    state: str
    started: bool
    ended: bool
    gone: bool = False
    created: float = 0.0
    """When the pod was created, in seconds since 1970."""

    @classmethod
    def parse(cls, body: Json, gone: bool = False) -> "Pod":
        metadata, status = body["metadata"], body.get("status", {})
        rank = metadata["labels"].get(names.NODE_RANK_LABEL)
        containers = {container["name"]: container for container in status.get("containerStatuses", [])}
        state = containers.get(names.CONTAINER, {}).get("state", {})
        word = next((detail.get("reason") for detail in state.values()), None) or status.get("phase", "Pending")
        return cls(
            name=metadata["name"],
            node_rank=None if rank is None else int(rank),
            role=metadata["labels"].get(names.ROLE_LABEL, "worker"),
            host=body["spec"].get("nodeName"),
            state=TERMINATING if "deletionTimestamp" in metadata else word,
            started="running" in state or "terminated" in state,
            ended="terminated" in state or status.get("phase") in ("Succeeded", "Failed"),
            gone=gone,
            created=epoch(metadata["creationTimestamp"]) if "creationTimestamp" in metadata else 0.0,
        )

    @property
    def sort_key(self) -> tuple[bool, int, str]:
        """Orders pods by node rank, and those without one last, by name."""
        return self.node_rank is None, self.node_rank or 0, self.name


@dataclass(frozen=True, slots=True)
class LogLine:
    data: bytes
    """The line as the pod's log has it, with its prefix and its end: a newline, or a progress bar's carriage return."""
    pod: str
    node_rank: int | None
    time: float
    gap: bool = False
    """Whether this is no line of the log, but a note that lines are missing here."""

    @property
    def rank(self) -> int | None:
        prefix = RANK_PREFIX.match(self.data)
        return int(prefix[1]) if prefix else None

    def __str__(self) -> str:
        return self.data.decode(errors="replace").rstrip("\r\n")


def parse_job(body: Json) -> Job:
    """Return the job without status.group, which is the operator's own and may be in any release's format."""
    try:
        return Job.parse(body | {"status": public_status(body.get("status") or {})})
    except ValueError:  # Job.parse gives an empty status for one of a later release, and raises for any other
        return Job.parse(body)


def belongs(pod: Json, job: Job) -> bool:
    """Say whether the pod is this job's. The pods of a deleted job of the same name may still be there."""
    owners = [owner["uid"] for owner in pod["metadata"].get("ownerReferences", [])]
    return job.uid in (*owners, pod["metadata"]["labels"].get(names.JOB_UID_LABEL))
