"""Each job's metrics. Each scrape reads them from the status, so they vanish with the job and survive a failover."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from trainyard.api.job import Job
from trainyard.api.status import Phase, Progress
from trainyard.controller.group import group_of
from trainyard.controller.pods.state import PodState
from trainyard.controller.progress import timekeeping

FAMILIES = {  # name: the labels beside the job's own, and the meaning
    "phase": (("phase", "reason"), "1 for the job's phase and reason."),
    "gpus": ((), "GPUs that the job's pods hold."),
    "nodes": (("state",), "The nodes that the job desires, that are training, and that are spare."),
    "resizes_total": ((), "How often an elastic job has gone on at another size."),
    "step": ((), "Optimizer steps done."),
    "progress_ratio": ((), "The share of steps done."),
    "samples_per_second": ((), "Throughput, while the job runs."),
    "restarts_total": (("cause",), "Faults that the job has gone on after."),
    "seconds": (("state",), "Where the job's time went, suspension aside."),
    "last_recovery_seconds": ((), "From the last fault to the next attempt's first step."),
    "goodput_ratio": ((), "The share of training and recovering that went into work that was kept."),
}
Sample = tuple[str, tuple[str, ...], float | None]


@dataclass(frozen=True)
class JobMetrics(Collector):
    jobs: Sequence[tuple[Job, Iterable[PodState]]]
    now: float

    def collect(self) -> Iterable[Metric]:
        families = {
            name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
                f"trainyard_job_{name}", meaning, labels=["namespace", "trainingjob", *labels]
            )
            for name, (labels, meaning) in FAMILIES.items()
        }
        for job, pods in self.jobs:
            for name, labels, value in _samples(job, pods, self.now):
                if value is not None:
                    families[name].add_metric([job.namespace, job.name, *labels], value)
        return families.values()


def _samples(job: Job, pods: Iterable[PodState], now: float) -> Iterator[Sample]:
    status, progress = job.status, job.status.progress or Progress()
    held = (device for pod in pods if pod.node and not pod.released for device in pod.devices)
    yield "phase", (status.phase, status.reason), 1
    yield "gpus", (), sum(count for name, count in held if job.spec.names_gpu(name))
    for state in ("desired", "training", "spare") if status.nodes else ():
        yield "nodes", (state,), getattr(status.nodes, state)
    yield "resizes_total", (), (status.resizes or 0) if job.spec.elastic else None
    yield "step", (), progress.step
    if progress.step is not None and progress.total_steps:
        yield "progress_ratio", (), min(1, progress.step / progress.total_steps)
    if status.phase == Phase.RUNNING:
        yield "samples_per_second", (), progress.samples_per_second
    if not status.group:
        return
    for cause, count in status.group.causes.items():
        yield "restarts_total", (cause,), count
    clock = group_of(status if status.finished else timekeeping.booked(status, now)).clock
    for state in ("queued", "training", "recovering"):
        yield "seconds", (state,), round(getattr(clock, state), 3)
    if clock.recovering_before is not None and status.restarts:
        yield "last_recovery_seconds", (), round(clock.recovering - clock.recovering_before, 3)
    percent = timekeeping.shown(clock).goodput_percent
    yield "goodput_ratio", (), percent and round(percent / 100, 3)
