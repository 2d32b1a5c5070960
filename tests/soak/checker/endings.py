"""Rules about how jobs end."""

import math
import re

from tests.soak.checker.history import FINISHED, when

FREED_SECONDS = 20
"""How long pods may outlast the job's grace period."""
YIELDING_SECONDS = 120
ANSWER_SECONDS = 10


def jobs_end_as_they_should(history):
    """Check each job's last phase. A job may fail by spending its maxFailures, which `budget_is_kept` judges."""
    for job in history.jobs.values():
        phase, reason = job.last.get("phase"), job.last.get("reason")
        spent = phase == "Failed" and job.last["failures"] > job.spec["restart"]["maxFailures"]
        if job.ends == "SecretMissing":
            right = (phase, reason) == ("Pending", job.ends)
        elif job.ends == "GangTimeout":
            gave_way = any(status.get("reason") == job.ends for status in job.statuses)
            right = gave_way and phase not in ("Running", *FINISHED)
        else:
            right = spent or (phase == "Succeeded" and not job.ends)
        yield right, f"{job.name} ends {phase}: {reason}: {job.last.get('message')}"
        if phase == "Failed" and reason == job.ends:
            yield "ValueError: the witness is doomed" in job.looked["text"], f"{job.name}: its log lacks the cause"


def succeeded_means_finished(history):
    for job in history.jobs.values():
        if job.last.get("phase") == "Succeeded" and "interactive" not in job.spec:
            progress, attempt = job.last["progress"], job.last["attempt"]
            saved = job.last["checkpoint"] if "checkpoint" in job.spec else progress
            steps = (progress["step"], saved["step"], progress["totalSteps"])
            yield len(set(steps)) == 1, f"{job.name} succeeded with step, checkpoint and total {steps}"
            for pod in job.pods.values() if job.is_witness else ():
                # A log is whole if its pod was there to the end.
                if pod.ranked and pod.freed_at < job.deleted_at and pod.leaving_at == pod.freed_at > _end(job):
                    done = [line for line in pod.lines if re.search(f"attempt {attempt} rank . finished", line["text"])]
                    yield len(done) == job.spec.get("processesPerNode", 1), f"{len(done)} ranks finished in {pod.name}"


def finished_is_final(history):
    for job in history.jobs.values():
        if job.last.get("phase") in FINISHED or any(status["phase"] in FINISHED for status in job.statuses):
            end = _end(job)
            later = [status | {"at": 0, "suspend": 0} for status in job.statuses if status["at"] >= end]
            yield all(status == later[0] for status in later), f"{job.name} changed after {when(end)}"
            new = [pod.name for pod in job.pods.values() if pod.seen_at > history.after(end, 1)]
            yield not new, f"{job.name} got the pods {new} after {when(end)}"


def pods_are_freed(history):
    for job in history.jobs.values():
        for old, new in job.changes():
            if new["phase"] in (*FINISHED, "Suspended") and old["phase"] != new["phase"]:
                since = new["at"]
                due = history.after(since, job.spec["timeouts"]["graceSeconds"] + FREED_SECONDS)
                resumed = (s["at"] for s in job.statuses if s["at"] > since and s["phase"] != new["phase"])
                until = min([job.deleted_at, *resumed])
                for pod in job.pods.values():
                    if pod.seen_at < since and (pod.freed_at < until or due < until):
                        yield pod.freed_at <= due, f"{pod.name} outlived the phase {new['phase']} of {when(since)}"


def partial_groups_give_way(history):
    """Check that a job which can never be whole holds no node for longer than it may wait for a younger one."""
    for job in history.jobs.values():
        for pod in job.pods.values() if job.ends == "GangTimeout" else ():
            due = history.after(pod.placed_at, job.spec["timeouts"]["gangSeconds"] + YIELDING_SECONDS + FREED_SECONDS)
            if pod.placed_at < math.inf:
                yield pod.leaving_at <= due, f"{pod.name} has held its node since {when(pod.placed_at)}"


def every_job_is_answered(history):
    for job in history.jobs.values():
        first = next((status["at"] for status in job.statuses if "phase" in status), math.inf)
        yield first <= history.after(job.applied_at, ANSWER_SECONDS), f"{job.name}, of {when(job.applied_at)}, waited"


def _end(job):
    return next(status["at"] for status in job.statuses if status["phase"] in FINISHED)
