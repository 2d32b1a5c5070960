"""Rules about who runs when."""

import itertools
import re

from tests.soak.checker.history import when

JOINED = re.compile(r"witness: attempt (\d+) rank \d+ joined ([\d ]+)")
OVERLAP_SECONDS = 5
"""How long a pod may stay beside its successor. The operator creates one and deletes the other in no fixed order."""


def ranks_share_their_attempt(history):
    for job in history.jobs.values():
        for found in filter(None, map(JOINED.search, job.lines())):
            nodes = _sizes(job).get(int(found[1]), len(found[2].split())) if job.ranks_move else job.spec["nodes"]
            ranks = nodes * job.spec.get("processesPerNode", 1)
            yield found[2].split() == [found[1]] * ranks, f"{job.name}: {found[0]}"


def running_means_started(history):
    """Check that each node had started when the job became Running. Skip a node whose recorded logs end earlier."""
    for job in history.jobs.values():
        firsts = {status["attempt"]: status["at"] for status in reversed(job.statuses) if status["phase"] == "Running"}
        for attempt, at in firsts.items():
            alive = [pod for pod in job.pods.values() if pod.ranked and pod.seen_at < at < pod.freed_at]
            if job.ranks_move:
                groups = [(alive, _sizes(job)[attempt])]
            else:
                groups = [([pod for pod in alive if pod.member == rank], 1) for rank in range(job.spec["nodes"])]
            for pods, needed in groups:
                if len(pods) >= needed and all(any(line["at"] > at for line in pod.lines) for pod in pods):
                    said = [line["text"] for pod in pods for line in pod.lines if line["at"] <= at + 0.5]
                    started = said.count(f"[trainyard] Starting attempt {attempt}") >= needed
                    names = [pod.name for pod in pods]
                    yield started, f"{job.name}: attempt {attempt} was Running at {when(at)} before {names} had started"


def nothing_is_doubled(history):
    for job in history.jobs.values():
        for pod in job.pods.values():
            starts = [line["text"] for line in pod.lines if line["text"].startswith("[trainyard] Starting attempt ")]
            yield len(starts) == len(set(starts)), f"{pod.name} began an attempt twice"
        for older, newer in itertools.combinations(job.pods.values(), 2):
            if older.member == newer.member:
                in_time = min(older.leaving_at, newer.leaving_at) <= history.after(newer.seen_at, OVERLAP_SECONDS)
                yield in_time, f"{older.name} stayed beside {newer.name} from {when(newer.seen_at)}"
        for old, new in job.changes():
            steps = [new[counter] - old[counter] for counter in ("attempt", "failures", "disruptions", "restarts")]
            single = (steps[0] <= 1 and steps[1] + steps[2] <= 1) or history.missed_between(old, new)
            yield min(steps) >= 0 and single, f"{job.name}: the counters moved by {steps} at {when(new['at'])}"


def _sizes(job):
    return {each["number"]: each["nodes"] for status in job.statuses for each in status.get("attempts", [])}
