"""Finds the stops that the spec asks for: a suspension, a deadline or an edit. They raise no counter."""

from trainyard.api import roles
from trainyard.api.failure import Fault, Kind
from trainyard.api.reasons import Reason
from trainyard.api.status import Status
from trainyard.controller.consistency.spec_digest import is_unchanged
from trainyard.controller.group import group_of, is_admitted_whole, size_of
from trainyard.controller.observation import Observation
from trainyard.controller.progress import timekeeping


def deadline(status: Status, observation: Observation) -> float:
    """Return when timeouts.activeSeconds runs out, if the job stays active."""
    limit = observation.job.spec.timeouts.active_seconds
    return observation.now + limit - timekeeping.active_seconds(status) if limit else float("inf")


def request(status: Status, observation: Observation) -> Fault | None:
    spec = observation.job.spec
    if size_of(status).settle_by:
        return None
    if spec.suspend:
        return _request(Reason.SUSPENDED, "The job is being suspended")
    if observation.now >= deadline(status, observation):
        message = f"The job has been active for the {spec.timeouts.active_seconds} s of timeouts.activeSeconds"
        return _request(Reason.DEADLINE_EXCEEDED, message).but(fatal=True)
    if not is_unchanged(observation.job.own_spec, group_of(status).spec_digest):
        return _request(Reason.EDITED, "The spec has changed")  # suspended, edited and resumed between two passes
    resized = len(group_of(status).members) != roles.group_size(status.ray_cluster, spec)
    if resized and is_admitted_whole(status, spec) and not spec.autoscales:
        return _request(Reason.RESIZING, f"The job gives its pods back, to ask for {spec.nodes}")
    return None


def _request(reason: str, message: str) -> Fault:
    return Fault.of_job(Kind.REQUEST, reason, message, graceful=True)
