"""The ranks' use of CPU, memory and GPUs as a table."""

from collections.abc import Iterable

from trainyard.client import Status
from trainyard.client.code.folder import in_units
from trainyard.client.usage import RankUsage
from trainyard.views.tables import Table

HEADINGS = ("RANK", "POD", "CPU", "MEMORY", "GPU", "GPU MEMORY", "WAITING", "NOTE")


def latest(measurements: Iterable[RankUsage]) -> list[RankUsage]:
    """Return each rank's last measurement. A whole pod's counts only if the job has no ranks that are known."""
    last = {(use.pod if use.rank is None else use.rank): use for use in sorted(measurements, key=lambda use: use.time)}
    found = [use for use in last.values() if use.rank is not None] or last.values()
    return sorted(found, key=lambda use: (use.rank or 0, use.pod))


def table(measurements: Iterable[RankUsage], status: Status) -> Table:
    """Return a row for each rank, without the columns that none has a value for."""
    found = Table(HEADINGS, tuple(_row(use, status) for use in latest(measurements)))
    for heading, *cells in list(zip(found.headings, *found.rows, strict=True)):
        found = found if any(cells) else found.without(heading)
    return found


def _row(use: RankUsage, status: Status) -> tuple[str, ...]:
    slow = status.straggler if status.straggler and status.straggler.rank == use.rank else None
    held, whole = use.gpu_memory_bytes, use.gpu_total_bytes
    return (
        "" if use.rank is None else str(use.rank),
        use.pod,
        f"{use.cores:.2f}",
        in_units(use.resident_bytes),
        "" if use.gpu_percent is None else f"{use.gpu_percent}%",
        f"{in_units(held)} of {in_units(whole)}" if held is not None and whole else "",
        "" if use.waiting_percent is None else f"{use.waiting_percent}%",
        f"Straggler: costs {slow.cost_percent}%" + f", at {slow.place}" * bool(slow.place) if slow else "",
    )
