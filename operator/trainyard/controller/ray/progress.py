"""Puts a Ray job's progress together, of which the driver and any worker may each report a part."""

from trainyard.api.status import Progress, Status
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision
from trainyard.controller.ray.record import ray_of, with_ray
from trainyard.protocol.reports import MAX_METRICS, ReportedProgress

LAST_REPORT_SECONDS = 3.0


def merged(status: Status, parts: list[ReportedProgress]) -> ReportedProgress:
    """Return the newest value of each field and metric. What a lost worker reported stays until there is news."""
    shown, whole = status.progress or Progress(), ReportedProgress()
    known = ReportedProgress(
        step=shown.step, total_steps=shown.total_steps, metrics=shown.metrics or {}, at=ray_of(status).progress_at
    )
    for part in sorted([known, *parts], key=lambda part: part.at or 0):
        metrics = dict(list((whole.metrics | part.metrics).items())[:MAX_METRICS])
        news = {name: value for name, value in part if value is not None}
        whole = whole.but(**news).but(metrics=metrics, at=whole.at if part.step is None else part.at)
    return whole


def await_last_reports(status: Status, members: list[Member], observation: Observation) -> Decision | None:
    """Wait until each worker has reported since the driver finished, as its last steps wait for a heartbeat."""
    now, since = observation.now, ray_of(status).completed_at or observation.now
    workers = (observation.reports.get(member.name) for member in members if member.ready and not member.role.drives)
    if now < since + LAST_REPORT_SECONDS and any(received and received.at < since for received in workers):
        return Decision(with_ray(status, completed_at=since), wake_at=(now + 0.1,))
    return None
