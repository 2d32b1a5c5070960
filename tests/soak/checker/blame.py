"""Rules about what is counted, and as what."""

from typing import NamedTuple

from tests.soak.checker.history import when

LATE_SECONDS = 5
"""A fault may be noticed in the attempt after the one that it hit."""
RAY_LATE_SECONDS = 120
"""How long after the loss of a worker its driver may fail."""


class Effect(NamedTuple):
    counter: str
    reasons: tuple[str, ...]
    lasting: bool = False
    """The fault may end one attempt after another while it lasts."""


KILLED = Effect("failures", ("Killed", "RayNodeDied"))
LOST = Effect("disruptions", ("NodeLost",))
NO_STORAGE = Effect("failures", ("StorageUnreachable",), lasting=True)
EFFECTS = {
    "kill-rank": [KILLED],
    "kill-helper": [KILLED],
    "freeze-rank": [Effect("failures", ("Hang",))],
    "kill-agent": [Effect("failures", ("ContainerKilled",))],
    "evict": [Effect("disruptions", ("Evicted",))],
    "power-off": [LOST],
    "partition": [LOST],
    "s3-outage": [NO_STORAGE],
}
"""What a fault may be counted as. A fault that has no entry, such as a resize, may never be counted."""
CUT_OFF = [NO_STORAGE, Effect("failures", ("Hang", "CommunicationError"), lasting=True)]
"""Further effects of a partition between the ranks, which may heal before the node counts as lost."""
UNSEEN = Effect("disruptions", ("PodDeleted",))
OF_THE_LEADER, TAKEOVER_SECONDS = ("power-off", "partition", "operator-restart", "upgrade", "api-restart"), 12


def each_count_has_its_fault(history):
    for job in history.jobs.values():
        began, charged, about = {}, {}, history.faults_of(job)
        for old, new in job.changes():
            since = began.setdefault(old["attempt"], old["at"])
            late = RAY_LATE_SECONDS if "ray" in job.spec else LATE_SECONDS
            recent = [fault for fault in about if fault["began"] < new["at"] and since < fault["at"] + late]
            counter = next((name for name in ("failures", "disruptions") if new[name] > old[name]), None)
            if counter and not history.missed_between(old, new):
                failure = new["lastFailure"]
                found = failure["reason"] == job.ends or _charge(_causes(recent, counter, failure), charged)
                yield found, f"{job.name}: no fault explains {failure['reason']} among {counter} at {when(new['at'])}"
            elif new["attempt"] > old["attempt"] and not counter:
                lost_worker = "ray" in job.spec and any(fault["fault"] in EFFECTS for fault in recent)
                suspended = any(fault["fault"] == "suspend" for fault in about if fault["at"] > since - late)
                found = lost_worker or suspended or _was_resized(job, old["attempt"])
                yield found, f"{job.name}: nothing explains attempt {new['attempt']} at {when(new['at'])}"


def _was_resized(job, attempt):
    records = (each for status in job.statuses for each in status.get("attempts", []) if each["number"] == attempt)
    return "elastic" in job.spec and any(each.get("reason") == "Resizing" for each in records)


def _causes(faults, counter, failure):
    """Yield the start time of each fault that could explain a count, and whether it could explain several."""
    for fault in faults:
        effects = EFFECTS.get(fault["fault"], []) + CUT_OFF * (fault.get("from") == "everything")
        for effect in effects + [UNSEEN] * _is_unseen_eviction(fault, faults):
            places = [place for place in ("pod", "node") if place in fault and not effect.lasting]
            there = all(failure.get(place) == fault[place] for place in places)
            if effect.counter == counter and failure["reason"] in effect.reasons and there:
                yield fault["began"], effect.lasting


def _is_unseen_eviction(fault, faults):
    """Return whether an evicted pod may have gone while nobody led. A live agent would have waited for a leader."""
    if fault["fault"] != "evict":
        return False
    no_agent = any((other["fault"], other.get("pod")) == ("kill-agent", fault["pod"]) for other in faults)
    outages = (other for other in faults if other["fault"] in OF_THE_LEADER)
    return no_agent and any(other["began"] < fault["at"] < other["at"] + TAKEOVER_SECONDS for other in outages)


def _charge(causes, charged, tried=None):
    """Match one more count to a fault, and move earlier counts to other possible faults if need be."""
    causes, tried = list(causes), set() if tried is None else tried
    for fault, lasting in causes:
        if lasting:
            return True
        if fault not in tried:
            tried.add(fault)
            if fault not in charged or _charge(charged[fault], charged, tried):
                charged[fault] = causes
                return True
    return False


def budget_is_kept(history):
    for job in history.jobs.values():
        spent, best = 0, 0
        for old, new in job.changes():
            streak = new.get("group", {}).get("streak", {})  # the only place in the status that shows a snapshot
            step = max(new.get("checkpoint", {}).get("step", 0), streak["step"] if "snapshotIn" in streak else 0)
            if step > best:
                spent, best = 0, step
            spent += new["failures"] - old["failures"]
            fails = new["phase"] == "Failed" != old["phase"]
            if (fails or new["failures"] > old["failures"]) and not history.missed_between(old, new):
                limit = job.spec["restart"]["maxFailures"]
                said = f"{job.name} is {new['phase']} at {when(new['at'])} after {spent} failures, with {limit} allowed"
                yield fails == (spent > limit), said
