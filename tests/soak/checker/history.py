"""A soak's records, sorted by what they are about."""

import dataclasses
import itertools
import math
import time
from collections import defaultdict

FINISHED = ("Succeeded", "Failed")
AFTERMATH_SECONDS = {"power-off": 20, "partition": 40, "operator-restart": 15, "upgrade": 15, "api-restart": 90}
"""For how long after such a fault has ended the operator, or Kubernetes' own back-offs, may hold things up."""


@dataclasses.dataclass
class Pod:
    name: str
    member: int
    """The number in the pod's name. It is the node rank, unless the job is elastic or has spares."""
    seen_at: float
    ranked: bool = False
    """Whether the pod ever had a rank."""
    was_spare: bool = False
    placed_at: float = math.inf
    leaving_at: float = math.inf
    """When the pod ended, or its deletion began."""
    freed_at: float = math.inf
    """When the pod ended or was gone."""
    lines: list = dataclasses.field(default_factory=list)

    def see(self, record):
        pod, at = record["object"], record["at"]
        has_rank = "trainyard.dev/node-rank" in pod["metadata"]["labels"]
        self.ranked, self.was_spare = self.ranked or has_rank, self.was_spare or not (has_rank or self.ranked)
        if "nodeName" in pod["spec"]:
            self.placed_at = min(self.placed_at, at)
        if record["gone"] or pod["status"]["phase"] in FINISHED:
            self.freed_at = min(self.freed_at, at)
        if "deletionTimestamp" in pod["metadata"] or self.freed_at <= at:
            self.leaving_at = min(self.leaving_at, at)


@dataclasses.dataclass
class Job:
    name: str = ""
    reference: str | None = None
    ends: str | None = None
    applied_at: float = 0
    spec: dict = dataclasses.field(default_factory=dict)
    statuses: list = dataclasses.field(default_factory=list)
    """Every status, with the time `at` which it was seen, and whether `suspend` was set."""
    pods: dict = dataclasses.field(default_factory=dict)
    stored: dict = dataclasses.field(default_factory=dict)
    deleted_at: float = math.inf
    looked: dict = dataclasses.field(default_factory=dict)
    """What a user saw of the finished job, just before it was deleted."""

    @property
    def last(self):
        return self.statuses[-1] if self.statuses else {}

    @property
    def is_witness(self):
        """Whether the job's program prints the lines of witness.py."""
        return self.spec.get("script") in ("witness.py", "dealer.py", "keeper.py")

    @property
    def ranks_move(self):
        return bool(self.spec.get("elastic") or self.spec.get("spareNodes"))

    def changes(self):
        return itertools.pairwise(self.statuses)

    def lines(self):
        return (line["text"] for pod in self.pods.values() for line in pod.lines)


class History:
    def __init__(self, records):
        self.of = defaultdict(list)
        for record in records:
            self.of[record["kind"]].append(record)
        self.faults = sorted(self.of["fault"], key=lambda fault: fault["began"])
        self.jobs = {r["job"]: Job(r["job"], r["reference"], r["ends"], r["at"]) for r in self.of["applied"]}
        for record in self.of["job"]:
            body = record["object"]
            job = self.jobs[body["metadata"]["name"]]
            job.spec = body["spec"]
            if "status" in body:
                job.statuses.append(body["status"] | {"at": record["at"], "suspend": job.spec["suspend"]})
        pods = {}
        for record in self.of["pod"]:
            name, uid, labels = (record["object"]["metadata"][key] for key in ("name", "uid", "labels"))
            job = self.jobs[labels["trainyard.dev/job"]]
            member = int(name.removeprefix(f"{job.name}-").partition("-")[0])
            pod = job.pods[uid] = pods.setdefault(uid, Pod(name, member, record["at"]))
            pod.see(record)
        for record in self.of["line"]:
            if record["uid"] in pods:
                pods[record["uid"]].lines.append(record)
        for record in self.of["stored"]:
            self.jobs[record["job"]].stored = record
        for record in self.of["deleting"]:
            self.jobs[record["job"]].deleted_at = record["at"]
        for record in self.of["looked"]:
            self.jobs[record["job"]].looked = record

    def missed_between(self, earlier, later):
        """Return whether the watch of jobs broke between two statuses, so that others may lie between them."""
        return any(r["of"] == "job" and earlier["at"] < r["at"] <= later["at"] for r in self.of["listed"])

    def faults_of(self, job):
        """Return the faults that hit this job, a node or a server."""
        return [fault for fault in self.faults if fault.get("job", job.name) == job.name]

    def after(self, moment, seconds):
        """Return the time by which the operator and the nodes have been undisturbed for `seconds` since `moment`."""
        for fault in self.faults:
            if fault["fault"] in AFTERMATH_SECONDS and fault["began"] < moment + seconds:
                seconds -= max(0, fault["began"] - moment)
                moment = max(moment, fault["at"] + AFTERMATH_SECONDS[fault["fault"]])
        return moment + seconds


def when(moment):
    return time.strftime("%H:%M:%S", time.gmtime(moment))
