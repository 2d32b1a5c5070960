"""Notes on the output that a job's history lacks, as when a node lost power before its last upload."""

import contextlib
from collections.abc import Iterator, Sequence

from trainyard.api.model import epoch
from trainyard.api.status import AttemptRecord, Phase, Status
from trainyard.client.ranks import Choice
from trainyard.client.records import LogLine, Pod
from trainyard_store import job_records, segments
from trainyard_store.job_folder import JobFolder


def attempts_of(status: Status, folder: JobFolder, every: bool) -> dict[int, AttemptRecord]:
    """Return the status's last ten attempts by number. With `every`, add the others from the job's stored records."""
    known = {record.number: record for record in status.attempts or ()}
    oldest = status.attempt + 1
    while every and 1 < min(known, default=0) < oldest:
        oldest = min(known)
        stored = job_records.read_from(folder, oldest - 1)
        with contextlib.suppress(ValueError):  # the record is damaged
            earlier = Status.model_validate({"attempts": stored and stored["status"].get("attempts")}, extra="ignore")
            known = {record.number: record for record in earlier.attempts or ()} | known
    return known


def notes(
    status: Status, folder: JobFolder, choice: Choice, attempt: int, record: AttemptRecord | None, live: Sequence[Pod]
) -> Iterator[LogLine]:
    """Yield the notes for an attempt that is over. `live` are the pods whose own logs the caller reads."""
    if attempt >= status.attempt and not (status.finished or status.phase == Phase.SUSPENDED):
        return
    stream = folder.stream(attempt, segments.LOG)
    for member, pod in (cut := segments.still_open(stream)):
        if choice.node in (None, member) and all(pod != each.name for each in live):
            why = "the pod was killed, lost its node or the store, or is still uploading"
            yield note(f"The last lines of {pod} in attempt {attempt} may be missing: {why}", pod, member)
    if record:
        known = {pod for _, pod in (*segments.by_pod(stream), *cut)}
        known |= {pod.name for pod in live if pod.created <= epoch(record.start_time) and pod.node_rank is not None}
        if len(known) < record.nodes:
            why = f"{len(known)} of its {record.nodes} nodes reached the store"
            yield note(f"Lines of attempt {attempt} are missing: {why}")


def note(text: str, pod: str = "", member: int | None = None) -> LogLine:
    return LogLine(f"[trainyard] {text}\n".encode(), pod, member, 0, gap=True)
