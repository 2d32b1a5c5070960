"""Jobs, pods and checkpoints as tables of text."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.filesize import decimal

from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.api.text import duration
from trainyard.client import Job, Pod
from trainyard.client.ranks import ranks_per_node
from trainyard.views.differences import differences
from trainyard.views.job_list import gpus

if TYPE_CHECKING:
    from trainyard_checkpoint.reading.catalog import Summary

JOB_HEADINGS = (
    "NAMESPACE",
    "NAME",
    "PHASE",
    "REASON",
    "NODES",
    "PROGRESS",
    "LOSS",
    "ETA",
    "RESTARTS",
    "AGE",
    "DIFFERS",
    "MESSAGE",
)
Row = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Table:
    """Headings and rows. A cell may hold what a program wrote, so a renderer must show it as plain text."""

    headings: Row
    rows: tuple[Row, ...]
    omitted: int = 0
    """How many further rows were left out."""

    def without(self, heading: str) -> "Table":
        """Return the table with one column removed."""
        at = self.headings.index(heading)
        headings, *rows = (row[:at] + row[at + 1 :] for row in (self.headings, *self.rows))
        return Table(headings, tuple(rows), self.omitted)


def jobs(listed: Iterable[Job], now: float) -> Table:
    found = list(listed)
    return Table(JOB_HEADINGS, tuple(_job_row(*pair, now) for pair in zip(found, differences(found), strict=True)))


def pods(job: Job, listed: Iterable[Pod], limit: int) -> Table:
    """Return at most `limit` pods, by node rank. Pods in trouble are the last to be left out."""
    per_node, by_need = ranks_per_node(job), sorted(listed, key=lambda pod: (pod.state == "Running", pod.sort_key))
    shown = sorted(by_need[:limit], key=lambda pod: pod.sort_key)
    rows = tuple(_row(_ranks_or_role(pod, job, per_node), pod.state, pod.host, pod.name) for pod in shown)
    return Table(("RANKS" if per_node else "ROLE", "STATE", "NODE", "POD"), rows, len(by_need) - len(shown))


def checkpoints(summaries: Iterable["Summary"]) -> Table:
    return Table(("STEP", "SIZE", "RANKS", "JOB", "PARTS"), tuple(map(_checkpoint_row, summaries)))


def templates(bodies: Iterable[Json]) -> Table:
    return Table(("NAME", "NAMESPACE", "GPUS/NODE", "QUEUE", "IMAGE", "DESCRIPTION"), tuple(map(_template_row, bodies)))


def _template_row(body: Json) -> Row:
    metadata, spec = body["metadata"], body["spec"]
    sizes = {name: spec[name] for name in ("gpusPerNode", "gpuResource", "resources") if name in spec}
    return _row(
        metadata["name"],
        metadata["namespace"],
        gpus(Spec.model_validate(sizes)),
        spec.get("scheduling", {}).get("queue"),
        spec.get("image"),
        " ".join(body.get("description", "").split()),
    )


def _row(*cells: object) -> Row:
    return tuple("-" if cell in (None, "") else str(cell) for cell in cells)


def _job_row(job: Job, differs: str, now: float) -> Row:
    status, progress = job.status, job.status.progress
    return _row(
        job.namespace,
        job.name,
        status.phase,
        status.reason,
        status.nodes and status.nodes.summary,
        progress and progress.summary,
        status.metrics.get("loss"),
        progress and progress.eta,
        status.restarts,
        duration(max(0, now - job.created)),
        differs,
        status.message,
    )


def _ranks_or_role(pod: Pod, job: Job, per_node: int | None) -> str:
    if pod.node_rank is None:
        return "spare" if job.spec.changes_ranks else pod.role
    if not per_node:
        return f"{pod.role} {pod.node_rank}"
    first = pod.node_rank * per_node
    return str(first) if per_node == 1 else f"{first}-{first + per_node - 1}"


def _checkpoint_row(summary: "Summary") -> Row:
    if summary.bytes is None or summary.parts is None:
        return _row(summary.step, None, None, None, "(unreadable)")
    parts = ", ".join(f"{name} ({decimal(size)})" if size else name for name, size in summary.parts.items())
    return _row(summary.step, decimal(summary.bytes), summary.ranks, summary.job, parts)
