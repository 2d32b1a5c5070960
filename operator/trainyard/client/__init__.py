"""Submitting and following TrainingJobs from Python. The trainyard command is built on this."""

from trainyard.api.job import Job
from trainyard.api.spec import Spec
from trainyard.api.status import Phase, Status
from trainyard.client.errors import NotFound, Refused, TrainyardError, Unreachable
from trainyard.client.jobs import Client
from trainyard.client.kept.jobs import KeptJob
from trainyard.client.manifests.reading import read_manifests
from trainyard.client.records import Event, LogLine, Pod

__all__ = [
    "Client",
    "Event",
    "Job",
    "KeptJob",
    "LogLine",
    "NotFound",
    "Phase",
    "Pod",
    "Refused",
    "Spec",
    "Status",
    "TrainyardError",
    "Unreachable",
    "read_manifests",
]
