"""Jobs as the rows of a list that can be searched, filtered and sorted."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

from trainyard.api.model import Json
from trainyard.api.reasons import KNOWN, Category
from trainyard.api.roles import nodes_wanted
from trainyard.api.spec import Spec
from trainyard.client import Job, Phase
from trainyard.runtimes.sizing import gpus_by_kind

PREAMBLE = re.compile(r" \(pod [^()]*\)|^\d+/\d+ nodes are ready\. (?=.)")
"""The parts of a message that would push its cause out of a list's row."""
SORT_KEYS: dict[str, Callable[[Job], Any]] = {
    "name": lambda job: job.name,
    "phase": lambda job: list(Phase).index(job.status.phase),
    "progress": lambda job: job.status.progress and job.status.progress.percent,
    "loss": lambda job: number(job.status.metrics.get("loss")),
    "eta": lambda job: job.status.progress and job.status.progress.eta_seconds,
    "nodes": lambda job: nodes_wanted(None, job.spec),
    "gpus": lambda job: gpus(job.spec),
    "goodput": lambda job: job.status.time and job.status.time.goodput_percent,
    "restarts": lambda job: job.status.restarts,
    "created": lambda job: job.created,
}


def number(text: str | None) -> float | None:
    try:
        return value if abs(value := float(text or "")) < float("inf") else None
    except ValueError:
        return None


def gpus(spec: Spec) -> int:
    try:
        return sum(nodes * each for nodes, each in gpus_by_kind(spec))
    except (ValueError, LookupError, TypeError, AttributeError):  # the job's status says what is wrong with its spec
        return 0


def row(job: Job, archived: bool) -> Json:
    """Return what a list shows of a job. An `archived` job is one that only a store remembers."""
    status, progress = job.status, job.status.progress
    troubled = status.reason not in KNOWN or KNOWN[status.reason].category != Category.NORMAL
    return {
        "name": job.name,
        "namespace": job.namespace,
        "uid": job.uid,
        "archived": archived,
        "created": job.created,
        "phase": _phase(job, archived),
        "reason": status.reason,
        "message": status.message,
        "gist": PREAMBLE.sub("", status.message),
        "troubled": troubled or bool(status.straggler and not status.finished),
        "straggler": status.straggler and status.straggler.to_json(),
        "step": progress and progress.step,
        "totalSteps": progress and progress.total_steps,
        "percent": progress and progress.percent,
        "eta": progress and progress.eta,
        "loss": status.metrics.get("loss"),
        "nodes": status.nodes.summary if status.nodes and not status.finished else str(nodes_wanted(None, job.spec)),
        "gpus": gpus(job.spec),
        "goodput": status.time and status.time.goodput_percent,
        "restarts": status.restarts,
    }


def page(jobs: Sequence[Job], archived: Collection[str], search: str, phase: str, sort: str, limit: int) -> Json:
    """Return the first rows that match, and how many match in each phase. A - before `sort` reverses the order."""
    words = search.casefold().split()
    found = [job for job in jobs if not words or all(map(_searched(job).__contains__, words))]
    counts = Counter(_phase(job, job.uid in archived) for job in found)
    found = [job for job in found if phase in ("", _phase(job, job.uid in archived))]
    found.sort(key=lambda job: (-job.created, job.name))
    key = SORT_KEYS.get(sort.removeprefix("-"), SORT_KEYS["created"])
    keyed = [(key(job), job) for job in found]
    known = sorted((pair for pair in keyed if pair[0] is not None), key=lambda pair: pair[0], reverse=sort[:1] == "-")
    shown = [job for _, job in known] + [job for value, job in keyed if value is None]
    return {"rows": [row(job, job.uid in archived) for job in shown[:limit]], "total": len(shown), "counts": counts}


def _phase(job: Job, archived: bool) -> str:
    return "Deleted" if archived and not job.status.finished else job.status.phase


def _searched(job: Job) -> str:
    labels = (f"{name}={value}" for name, value in job.labels.items())
    return " ".join([job.name, job.namespace, job.status.reason, job.status.message, *labels]).casefold()
