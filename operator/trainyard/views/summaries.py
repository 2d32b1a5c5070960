"""Parts of a status, each as one line of text."""

from trainyard.api.failure import Failure
from trainyard.api.model import epoch
from trainyard.api.ray import MAIN_GROUP
from trainyard.api.spec import Spec
from trainyard.api.status import Progress, Status
from trainyard.api.text import duration


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def steps(progress: Progress) -> str:
    if progress.step is None:
        return "" if progress.percent is None else f"{progress.percent}%"
    total = f"/{progress.total_steps}" if progress.total_steps else ""
    return f"step {progress.step}{total}" + ("" if progress.percent is None else f" ({progress.percent}%)")


def eta(progress: Progress) -> str:
    return f"ETA {duration(progress.eta_seconds)}" if progress.eta_seconds else ""


def measures(progress: Progress) -> list[str]:
    """Return each metric with its value, the loss first, and then the throughput."""
    metrics = sorted((progress.metrics or {}).items(), key=lambda item: item[0] != "loss")
    speed = [f"{progress.samples_per_second:,.1f} samples/s"] if progress.samples_per_second else []
    return [f"{name} {value}" for name, value in metrics] + speed


def progress_line(progress: Progress) -> str:
    return "  ".join(filter(None, [steps(progress), eta(progress), *measures(progress)]))


def attempts(status: Status) -> str:
    return (
        f"attempt {status.attempt}, {counted(status.failures, 'failure')}, {counted(status.disruptions, 'disruption')}"
    )


def size(spec: Spec, status: Status) -> str:
    """Return the size of a job that is elastic or has spares, such as "3 of 2 to 4 nodes train, 1 resize"."""
    if spec.groups and status.nodes and not status.finished:
        spans = (f"{g.name} {g.nodes}{f' to {g.max_nodes}' if g.max_nodes else ''}" for g in spec.groups)
        groups = ", ".join([f"{MAIN_GROUP} {spec.nodes}", *spans])
        return f"{counted(status.nodes.ready, 'worker')} ready, in the groups {groups}"
    if not (spec.changes_ranks and status.nodes) or status.finished:
        return ""
    span = f"{spec.least_nodes} to {spec.nodes}" if spec.least_nodes < spec.nodes else spec.nodes
    parts = [f"{status.nodes.training or 0} of {span} nodes train"]
    parts += [f"{status.nodes.spare or 0} of {counted(spec.spare_nodes, 'spare')} ready"] if spec.spare_nodes else []
    return ", ".join(parts + [counted(status.resizes or 0, "resize")] * bool(spec.elastic))


def outcome(name: str, status: Status) -> str:
    """Return how a finished job ended, such as "mnist succeeded after 2m, with 1 restart"."""
    start, end = status.start_time, status.completion_time
    after = f" after {duration(epoch(end) - epoch(start))}" if start and end else ""
    restarts = f", with {counted(status.restarts, 'restart')}" if status.restarts else ""
    return f"{name} {status.phase.lower()}{after}{restarts}"


def culprit(failure: Failure) -> str:
    """Return the failure's reason, and whatever is known of where it began."""
    facts = {"rank": failure.rank, "pod": failure.pod, "node": failure.node, "exit code": failure.exit_code}
    known = [f"{name} {value}" for name, value in facts.items() if value is not None]
    return ", ".join([failure.reason, *known, *filter(None, [failure.signal])])
