"""Notes on the output that a job's history lacks, as when a node lost power before its last upload."""

from collections.abc import Collection, Iterator

from trainyard.api.status import Phase, Status
from trainyard.client.ranks import Choice
from trainyard.client.records import LogLine
from trainyard_store import segments
from trainyard_store.job_folder import JobFolder


def notes(status: Status, folder: JobFolder, choice: Choice, attempt: int, live: Collection[str]) -> Iterator[LogLine]:
    """Yield the notes for an attempt that is over. `live` are the pods whose own logs the caller reads."""
    if attempt >= status.attempt and not (status.finished or status.phase == Phase.SUSPENDED):
        return
    stream = folder.stream(attempt, segments.LOG)
    for member, pod in (cut := segments.still_open(stream)):
        if choice.node in (None, member) and pod not in live:
            why = "the pod was killed, lost its node or the store, or is still uploading"
            yield note(f"The last lines of {pod} in attempt {attempt} may be missing: {why}", pod, member)
    known = {pod for _, pod in (*segments.by_pod(stream), *cut)}.union(live)
    nodes = next((record.nodes for record in status.attempts or () if record.number == attempt), 0)
    if len(known) < nodes:
        yield note(f"Lines of attempt {attempt} are missing: {len(known)} of its {nodes} nodes reached the store")


def note(text: str, pod: str = "", member: int | None = None) -> LogLine:
    return LogLine(f"[trainyard] {text}\n".encode(), pod, member, 0, gap=True)
