"""Rules about the run as a whole."""

import json
from collections import Counter, defaultdict
from statistics import median

GROWTH_MEGABYTES = 5
LEAST_SHARE = 1 / 3
"""The share of the time under faults for which one operator process must have led."""


def no_credential_shows(history):
    for secret in history.of["secret"]:
        yield set(secret["operatorMayRead"]) == {"no"}, "the operator may read the Secrets of a job's namespace"
        for kind in ("job", "pod", "event", "line", "looked"):
            for record in history.of[kind]:
                yield secret["value"] not in json.dumps(record), f"a {kind} at {record['at']} holds the S3 key"
        for stored in history.of["stored"]:
            yield not stored["leaks"], f"{stored['job']} has stored the S3 key in {stored['leaks']}"


def nothing_is_left(history):
    for left in history.of["left"]:
        yield not left["objects"], f"after the jobs' deletion: {left['objects']}"
    for job in history.jobs.values():
        if job.last.get("phase") == "Succeeded" and "checkpoint" in job.spec:
            kept = job.stored["heads"][-1]["checkpoints"]
            others = [name for name, folder in job.stored["folders"].items() if folder["present"] and name not in kept]
            yield not others and len(kept) <= job.spec["checkpoint"]["keep"], f"{job.name} keeps {kept} and {others}"


def memory_is_flat(history):
    for chaos, calm in zip(history.of["chaos"], history.of["calm"], strict=True):
        seconds, before, after = _longest_leader(history)
        yield seconds >= LEAST_SHARE * (calm["at"] - chaos["at"]), f"no process led for more than {seconds:.0f} s"
        yield after - before <= GROWTH_MEGABYTES, f"it grew from {before:.1f} to {after:.1f} MB"


def enough_faults(history):
    for chaos in history.of["chaos"]:
        yield len(history.faults) >= chaos["leastFaults"], f"there were {len(history.faults)}"


def everything_was_tried(history):
    for broken in history.of["broken"]:
        yield False, f"a lane of jobs stopped: {broken['error']}"
    for what, count in _tried(history).items():
        yield count > 0, f"there were no {what}"


def _tried(history):
    jobs, upgrades = history.jobs.values(), [fault for fault in history.faults if fault["fault"] == "upgrade"]
    from_memory = {
        (job.name, status["attempt"])
        for job in jobs
        for status in job.statuses
        if status["phase"] == "Running" and status.get("resumedFrom", {}).get("uri") == "memory"
    }
    upgraded = (
        job
        for job in jobs
        for fault in upgrades
        if job.applied_at < fault["began"] and any(status["at"] > fault["at"] for status in job.statuses)
    )
    with_spares = (pod for job in jobs if job.spec.get("spareNodes") for pod in job.pods.values())
    automatic = (job for job in jobs if job.spec.get("checkpoint", {}).get("automatic"))
    return {
        "starts from a snapshot": len(from_memory),
        "resizes": sum(job.last.get("resizes", 0) for job in jobs),
        "spares that took a rank": sum(pod.was_spare and pod.ranked for pod in with_spares),
        "restarts of a Trainer script": sum(job.last["restarts"] for job in automatic),
        "jobs that lived through the upgrade": len(list(upgraded)),
    }


def summary(history):
    kinds = Counter(fault["fault"] for fault in history.faults)
    overlapping = sum(any(a["began"] < b["began"] < a["at"] for a in history.faults) for b in history.faults)
    phases = Counter(job.last.get("phase") for job in history.jobs.values())
    counted = {
        name: sum(job.last.get(name, 0) for job in history.jobs.values()) for name in ("failures", "disruptions")
    }
    yield f"{len(history.faults)} faults, {overlapping} of them during another: {_listed(kinds)}"
    yield f"{len(history.jobs)} jobs: {_listed(phases)}; they counted {_listed(Counter(counted))}"
    yield _listed(Counter(_tried(history)))
    yield "the longest-lived leader, over {:.0f} s: {:.1f} MB, then {:.1f} MB".format(*_longest_leader(history))


def _longest_leader(history):
    """Return how long the longest-lived leader led, and its median megabytes in the first and last quarter."""
    processes = defaultdict(list)
    for sample in history.of["memory"]:
        processes[sample["process"]].append(sample)
    samples = max(processes.values(), key=len, default=[{"at": 0, "bytes": 0}])
    sizes, quarter = [sample["bytes"] / 1e6 for sample in samples], max(1, len(samples) // 4)
    return samples[-1]["at"] - samples[0]["at"], median(sizes[:quarter]), median(sizes[-quarter:])


def _listed(counts):
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())
