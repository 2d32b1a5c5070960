"""A short history in which every rule of the checker has a case and holds, and changes to it."""

SPEC = {
    "script": "witness.py",
    "nodes": 1,
    "processesPerNode": 2,
    "suspend": False,
    "restart": {"maxFailures": 1},
    "timeouts": {"graceSeconds": 10, "gangSeconds": 10},
    "checkpoint": {"keep": 1},
}
FIRST, SECOND = "step-5-claim-1-save-1", "step-9-claim-2-save-1"
KILLED = {"attempt": 2, "failures": 1, "restarts": 1, "lastFailure": {"reason": "Killed", "pod": "job-0"}}
DONE = {"progress": {"step": 9, "totalSteps": 9}, "checkpoint": {"uri": f"s3://runs/{SECOND}", "step": 9}}


def status(at, phase, job="job", spec=SPEC, **fields):
    fields = {"phase": phase, "attempt": 1, "failures": 0, "disruptions": 0, "restarts": 0} | fields
    return {"kind": "job", "at": at, "object": {"metadata": {"name": job}, "spec": spec, "status": fields}}


def pod(at, phase, name="job-0", spare=False):
    labels = {"trainyard.dev/job": name.partition("-")[0]} | ({} if spare else {"trainyard.dev/node-rank": "0"})
    metadata = {"name": name, "uid": name, "labels": labels}
    body = {"metadata": metadata, "spec": {"nodeName": "a"}, "status": {"phase": phase}}
    return {"kind": "pod", "at": at, "gone": False, "object": body}


def line(at, text):
    return {"kind": "line", "at": at, "uid": "job-0", "text": text}


def fault(began, name, seconds=0, **target):
    return {"kind": "fault", "fault": name, "began": began, "at": began + seconds} | target


def bucket(job):
    def folder(step, **life):
        taken = {"upTo": 2 * step, "once": 2 * step}
        return {"whole": True, "step": step, "ranks": 2, "taken": taken, "digest": f"of step {step}"} | life

    versions = [(3, 1, []), (6, 1, [FIRST]), (12, 2, [FIRST]), (18, 2, [SECOND])]
    heads = [{"at": at, "number": n, "owner": {"attempt": n}, "checkpoints": names} for at, n, names in versions]
    folders = {
        FIRST: folder(5, writtenAt=5, deletedAt=19, present=False),
        SECOND: folder(9, writtenAt=17, deletedAt=None, present=True),
    }
    return stored_for(job, model="weights", heads=heads, folders=folders)


def stored_for(job, **facts):
    nothing = {"model": None, "heads": [], "folders": {}, "sets": {}, "overwritten": [], "leaks": []}
    return {"kind": "stored", "at": 900, "job": job} | nothing | facts


def applied(job, reference=None, ends=None):
    return {"kind": "applied", "at": 0, "job": job, "reference": reference, "ends": ends}


def looked(job, *lines):
    versions = {"before": ["7", 30], "after": ["7", 30]}
    return {"kind": "looked", "at": 899, "job": job, "text": "\n".join(lines), "notes": []} | versions


def elastic_job():
    """Return the records of a job that is resized once, resumes from memory and uses its spare."""
    spec = SPEC | {"script": "dealer.py", "elastic": {"minNodes": 1}, "spareNodes": 1}
    spec["checkpoint"] = {"keep": 1, "automatic": True}
    attempts = [{"number": 1, "nodes": 2, "reason": "Resizing"}, {"number": 2, "nodes": 1}]
    resized = {"attempt": 2, "restarts": 1, "resizes": 1, "attempts": attempts, "resumedFrom": {"uri": "memory"}}
    stored = bucket("elastic")
    stored["folders"][FIRST]["dealt"] = {"steps": "000500", "most": 1}
    stored["folders"][SECOND]["dealt"] = {"steps": "090507", "most": 1}
    return {
        "elastic": applied("elastic", "elastic"),
        "elastic starts": status(1, "Pending", "elastic", spec),
        "spare": pod(1, "Running", "elastic-2", spare=True),
        "spare takes a rank": pod(2, "Running", "elastic-2"),
        "resized": status(3, "Running", "elastic", spec, **resized),
        "spare ends": pod(4, "Succeeded", "elastic-2"),
        "elastic ends": status(5, "Succeeded", "elastic", spec, **resized, **DONE),
        "elastic stored": stored,
    }


def job_with_artifacts():
    def whole(number):
        files = {f"out/0-{name}.bin": {"length": 32768, "bytes": [number]} for name in ("model", "optimizer")}
        return {"attempt": 1, "files": files, "present": number == 2}

    spec = {name: value for name, value in SPEC.items() if name != "checkpoint"} | {"script": "keeper.py"}
    return {
        "keeper": applied("keeper", "keeper"),
        "first set": status(1, "Running", "keeper", spec, artifacts={"number": 1}),
        "last set": status(9, "Succeeded", "keeper", spec, artifacts={"number": 2}, progress=DONE["progress"]),
        "sets": stored_for("keeper", sets={"1": whole(1), "2": whole(2)}),
        "keeper seen": looked("keeper"),
    }


def other_jobs():
    """Return the records of a warm cluster with one call, and of a group that is never whole."""
    warm = {name: SPEC[name] for name in ("nodes", "suspend", "restart", "timeouts")} | {"interactive": {}}
    return {
        "warm": applied("warm"),
        "call": {"kind": "call", "at": 2, "began": 1, "job": "warm", "token": "t", "values": [["t", 0]]},
        "closed": status(3, "Succeeded", "warm", warm),
        "crowded": applied("crowded", ends="GangTimeout"),
        "placed": pod(1, "Running", "crowded-0"),
        "gives way": status(2, "Pending", "crowded", reason="GangTimeout"),
        "given back": pod(12, "Failed", "crowded-0"),
    }


def right_history():
    """Return a history in which a rank of "job" is killed once and its second attempt succeeds, beside other jobs."""
    said = ["witness: attempt 1 rank 0 joined 1 1", *(f"witness: attempt 2 rank {rank} finished" for rank in (0, 1))]
    return {
        **elastic_job(),
        **job_with_artifacts(),
        **other_jobs(),
        "upgrade": fault(0.1, "upgrade"),
        "seen": looked("job", *said),
        "secret": {"kind": "secret", "at": 0, "value": "s3cret", "operatorMayRead": ["no"]},
        "reference": applied("calm", "calm"),
        "reference ends": status(0, "Succeeded", "calm", **DONE),
        "reference stored": bucket("calm"),
        "chaos": {"kind": "chaos", "at": 0, "leastFaults": 1},
        "applied": applied("job", "calm"),
        "pod": pod(1, "Running"),
        "starts": line(2, "[trainyard] Starting attempt 1"),
        "runs": status(3, "Running"),
        "joins": line(4, "witness: attempt 1 rank 0 joined 1 1"),
        "fault": fault(10, "kill-rank", job="job", pod="job-0"),
        "restarts": status(11, "Restarting", **KILLED),
        "starts again": line(12, "[trainyard] Starting attempt 2"),
        "runs again": status(13, "Running", **KILLED),
        "rank 0 finishes": line(19, "witness: attempt 2 rank 0 finished"),
        "rank 1 finishes": line(19, "witness: attempt 2 rank 1 finished"),
        "ends": status(20, "Succeeded", **KILLED, **DONE),
        "pod ends": pod(21, "Succeeded"),
        "calm": {"kind": "calm", "at": 30},
        "memory": {"kind": "memory", "at": 10, "process": "leader", "bytes": 90e6},
        "later memory": {"kind": "memory", "at": 30, "process": "leader", "bytes": 91e6},
        "stored": bucket("job"),
        "deleting": {"kind": "deleting", "at": 900, "job": "job"},
        "left": {"kind": "left", "at": 901, "objects": []},
    }


def history_with(changes):
    """Apply changes to the right history. Each names a record or a place in one, and None removes a record."""
    records = right_history()
    for where, value in changes.items():
        *path, key = where if isinstance(where, tuple) else (where,)
        parent = records
        for step in path:
            parent = parent[step]
        parent[key] = value
    return sorted(filter(None, records.values()), key=lambda record: record["at"])
