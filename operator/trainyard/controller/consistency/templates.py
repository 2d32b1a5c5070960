"""Pins a job's template in its status, so that later changes to the template do not reach the job."""

from trainyard.api.group import Stage
from trainyard.api.job import Job
from trainyard.api.reasons import Reason
from trainyard.api.status import Phase, Status
from trainyard.api.templating import Check, why_incompatible
from trainyard.controller import phases
from trainyard.controller.consistency.spec_digest import is_unchanged, spec_digest
from trainyard.controller.group import group_of
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision, Event, growing_pause

SHORTEST_POLL, LONGEST_POLL = 2, 30


def to_look_up(job: Job) -> str | None:
    """Return the name of the template that the job's next pass needs."""
    dormant = not job.status.group or job.status.group.stage == Stage.DORMANT
    starts = dormant and not (job.status.finished or job.spec.suspend or job.deleting)
    return job.spec.template if starts and not _is_current(job) else None


def pin(status: Status, observation: Observation, check: Check) -> Decision | None:
    """Pin the template of a job that is about to start. Return None if the job's spec has the right one merged in.

    Pinning takes a write of its own, since a job's spec is merged when the job is read.
    """
    job, found, now = observation.job, observation.template, observation.now
    if _is_current(job):
        return None
    if not job.spec.template:
        return Decision(status.but(template=None))
    if not found:  # the job has come to rest only in this pass
        return Decision(status)
    if isinstance(found, str):
        waiting = phases.say(status, Phase.PENDING, Reason.TEMPLATE_MISSING, found)
        events = (Event(waiting.reason, waiting.message, warning=True),) * (status.reason != waiting.reason)
        pause = growing_pause(now - group_of(status).since, SHORTEST_POLL, LONGEST_POLL)
        return Decision(waiting, events, (now + pause,))
    if problem := why_incompatible(job.own_spec, found, check):
        return phases.finish(status, Phase.FAILED, Reason.INVALID_SPEC, problem, now)
    message = f"The job runs with generation {found.generation} of the template {found.title}."
    status = phases.say(status, Phase.PENDING, Reason.STARTING, "")
    pinned = found.but(job_digest=spec_digest(job.own_spec))
    return Decision(status.but(template=pinned), (Event(Reason.TEMPLATE_PINNED, message),))


def _is_current(job: Job) -> bool:
    pinned = job.status.template
    return is_unchanged(job.own_spec, pinned.job_digest) if pinned else not job.spec.template
