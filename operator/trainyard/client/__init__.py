"""Submitting and following TrainingJobs from Python. The trainyard command is built on this."""

from trainyard.api.job import Job
from trainyard.api.spec import Spec
from trainyard.api.status import Phase, Status
from trainyard.client.calls.cluster import Cluster
from trainyard.client.errors import (
    Busy,
    NotFound,
    ObjectLost,
    RankLost,
    Refused,
    RemoteError,
    TrainyardError,
    Unreachable,
)
from trainyard.client.jobs import Client
from trainyard.client.kept.jobs import KeptJob
from trainyard.client.manifests.reading import read_manifests
from trainyard.client.records import Event, LogLine, Pod

__all__ = [
    "Busy",
    "Client",
    "Cluster",
    "Event",
    "Job",
    "KeptJob",
    "LogLine",
    "NotFound",
    "ObjectLost",
    "Phase",
    "Pod",
    "RankLost",
    "Refused",
    "RemoteError",
    "Spec",
    "Status",
    "TrainyardError",
    "Unreachable",
    "read_manifests",
]
