"""Choosing what a user should try, from a job's reason, its last failure and its warnings."""

import re
from collections.abc import Iterator, Sequence

from trainyard.api.reasons import KNOWN, Category, Reason
from trainyard.client import Event, Job, Phase

UNSEEN_SECONDS = 15
NO_OPERATOR = "No operator has seen this job. Ask the admin whether Trainyard runs and watches this namespace."
FOR_UNKNOWN_REASON = "Follow the message above. The output may say more: trainyard logs {job}"
BY_ERROR = {
    r"No module named '(\w+)": "Install the package that holds {0} with --pip, or check that its file is not ignored.",
    r"CUDA out of memory": Reason.GPU_OUT_OF_MEMORY.remedy,
    r"FileNotFoundError": "Only the packed folder is there, without what is ignored. Data needs --volume or S3.",
    r"Read-only file system": Reason.READ_ONLY_PATH.remedy,
    r"no NVIDIA driver|No CUDA GPUs|not compiled with CUDA|no GPUs found": Reason.GPU_MISSING.remedy,
    r"no attribute '_cuda_|have NCCL built in": Reason.GPU_MISSING.remedy,  # the CPU build of torch
    r"NoCredentialsError": Reason.STORAGE_CREDENTIALS_MISSING.remedy,
    r"GatedRepoError": Reason.HUB_ACCESS_DENIED.remedy,
}
"""Remedies by a pattern in the last failure's message, for errors that the agent gave no reason of their own."""
MATTER_AFTER_SUCCESS = (Reason.RANKS_INDEPENDENT, Reason.GPU_UNUSABLE)
"""Warnings that put the result of a job in doubt, even if the job succeeds."""


def advice(job: Job, events: Sequence[Event], now: float) -> list[str]:
    """Return the things to try, the most specific first."""
    status, failure = job.status, job.status.last_failure
    if status.observed_generation is None and now > job.created + UNSEEN_SECONDS:
        return [NO_OPERATOR]
    warnings = _warnings(job, events)
    if status.phase == Phase.SUCCEEDED:
        return [reason.remedy for reason in warnings if reason in MATTER_AFTER_SUCCESS]
    remedies = [KNOWN[status.reason].remedy if status.reason in KNOWN else FOR_UNKNOWN_REASON]
    if failure and failure.reason in KNOWN:
        remedies.append(KNOWN[failure.reason].remedy)
    remedies += [reason.remedy for reason in warnings]
    general = [remedy.format(job=f"{job.name} -n {job.namespace}") for remedy in remedies if remedy]
    return list(dict.fromkeys([*_for_error(failure.message if failure else ""), *general]))


def _warnings(job: Job, events: Sequence[Event]) -> list[Reason]:
    """Return the known warnings that the job has had. Events expire, but the status keeps the last attempt's."""
    given = dict.fromkeys([*(event.reason for event in events), *(job.status.warnings or ())])
    return [KNOWN[name] for name in given if name in KNOWN and KNOWN[name].category == Category.WARNING]


def _for_error(message: str) -> Iterator[str]:
    for pattern, remedy in BY_ERROR.items():
        if found := re.search(pattern, message):
            yield remedy.format(*found.groups())
