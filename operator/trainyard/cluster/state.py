"""All that the operator holds in memory. The API server and the agents can supply all of it again."""

import contextlib
import functools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from trainyard.api.job import Job
from trainyard.cluster.cache import Cache
from trainyard.cluster.mailbox import Mailbox
from trainyard.cluster.queue import WorkQueue
from trainyard.controller.orders import orders_for
from trainyard.controller.plan import Prune
from trainyard.controller.pods.complaints import Obstacle
from trainyard.controller.pods.state import PodState

PROGRESS_DELAY = 1.0
"""How long a pass is put off after a report that holds only progress."""
BATCH_SECONDS_PER_MEMBER = 50e-6
"""Urgent reports are batched: a pass costs the same however few members have answered, and delays the others."""
PAUSE_SECONDS = 5
"""A longer gap between two ticks means that this process was frozen."""
CATCH_UP_SECONDS = 300
"""For how long into a term a token that cannot be checked resets the agents' silence."""
UNREACHED_SECONDS = 90
"""How long agents may need to find a new leader through the Service."""


@dataclass(slots=True)
class JobState:
    """What the operator remembers of one job between passes."""

    mailbox: Mailbox
    obstacles: dict[str, Obstacle] = field(default_factory=dict)
    """By name, what holds up the object that a plan last asked about."""
    obstacles_read_at: float = 0.0
    ended_pods: dict[str, PodState] = field(default_factory=dict)
    """The last state of members that KubeRay deletes as soon as they end. The deletion would look like a disruption."""
    pruned: tuple[Prune, ...] = ()
    """What this leader has already pruned."""
    progress_written_at: float = float("-inf")
    progress_slot: float | None = None
    """When the job's turn comes within the budget for progress writes."""
    partial_until: float = float("-inf")
    """When the job last had a partial group, or infinity while it has one."""
    errors: int = 0
    """How many passes in a row have failed."""
    left_alone: bool = False
    """The job's status is of a later release, and an Event has said so."""

    def update(self, job: Job) -> None:
        """Take up a new version of the job, and publish the orders that follow from its status."""
        if job.later_version:  # the agents keep the order that they have
            return
        partial = job.status.group and job.status.group.partial_since and not job.status.finished
        self.partial_until = float("inf") if partial else min(self.partial_until, time.time())
        orders = {} if job.deleting else orders_for(job)
        self.mailbox.publish(orders)
        self.ended_pods = {name: pod for name, pod in self.ended_pods.items() if name in orders}


class State:
    def __init__(self) -> None:
        self.queue = WorkQueue()
        self.jobs: Cache[Job] = Cache(lambda job: job.uid, self._job_changed)
        self.pods: Cache[PodState] = Cache(lambda pod: pod.job_uid, self.queue.add, self._remember_if_ended)
        self.job_states: dict[str, JobState] = {}
        """By UID, one for each job in the cache."""
        self.listening_since = self._ticked_at = self._led_since = time.time()
        self.leading, self._after_outage, self._last_report_at = False, False, 0.0
        self.unlisted: set[str] = set()
        """Watched namespaces that have refused the operator. What the cache holds of them proves nothing."""

    @contextlib.contextmanager
    def term(self, after_outage: bool = False) -> Iterator[None]:
        """Within the block, this replica leads: it acts on jobs and answers their agents."""
        with self.queue.opened():
            self.leading, self._after_outage = True, after_outage
            self.listening_since = self._led_since = time.time()
            for job_state in self.job_states.values():  # another leader may have acted since this one's last term
                job_state.pruned = ()
                job_state.mailbox.forget_reports()
            for uid in {*self.job_states, *(pod.job_uid for pod in self.pods.all())}:
                self.queue.add(uid)
            try:
                yield
            finally:
                self.leading = False
                for job_state in self.job_states.values():
                    job_state.mailbox.wake_all()

    def tick(self) -> None:
        """Reset the agents' silence if this process was frozen, or may not be reachable yet. Call this every second.

        After an outage of the API server, one report proves nothing for the other agents, since each node's
        kube-proxy learns of the leader in its own time.
        """
        now = time.time()
        unreached = self._after_outage or self._last_report_at < self._led_since
        if (unreached and now < self._led_since + UNREACHED_SECONDS) or now > self._ticked_at + PAUSE_SECONDS:
            self.listening_since = now
        self._ticked_at = now

    def reset_silence(self) -> None:
        """Count every agent's silence from now, because agents may not have been able to get through."""
        self.listening_since = time.time()

    def note_report(self) -> None:
        """Note that an agent has reached this replica."""
        self._last_report_at = time.time()

    def note_unchecked_token(self) -> None:
        """Reset the silence for a pod whose token could not be checked. Anyone can cause this, so it is bounded."""
        if time.time() < self._led_since + CATCH_UP_SECONDS:
            self.reset_silence()

    def note_listed(self, namespace: str) -> None:
        """Note that a namespace was listed. If it had refused the operator before, take its jobs up again."""
        if namespace in self.unlisted:
            self.unlisted.remove(namespace)
            self.reset_silence()
            for uid in self.job_states:
                self.queue.add(uid)

    def pods_of(self, job: Job) -> dict[str, PodState]:
        """Return the job's pods by name. Pods of other namespaces are left out, since a pod can claim any owner."""
        job_state = self.job_states.get(job.uid)
        live = {pod.name: pod for pod in self.pods.of_job(job.uid) if pod.namespace == job.namespace}
        return live | job_state.ended_pods if job_state and not job.status.finished else live

    def rival_at(self, job: Job) -> float:
        """Return when a younger job last had a partial group."""
        younger = (other for other in self.jobs.all() if (other.created, other.uid) > (job.created, job.uid))
        return max((self.job_states[other.uid].partial_until for other in younger), default=float("-inf"))

    def _remember_if_ended(self, pod: PodState) -> None:
        job_state = self.job_states.get(pod.job_uid)
        if job_state and pod.ray_cluster and pod.ended and pod.name in job_state.mailbox.orders:
            job_state.ended_pods[pod.name] = pod

    def _report_changed(self, uid: str, urgent: bool) -> None:
        members = len(self.job_states[uid].mailbox.orders)
        self.queue.add_after(uid, members * BATCH_SECONDS_PER_MEMBER if urgent else PROGRESS_DELAY)

    def _job_changed(self, uid: str) -> None:
        if job := self.jobs.get(uid):
            if uid not in self.job_states:
                self.job_states[uid] = JobState(Mailbox(functools.partial(self._report_changed, uid)))
            self.job_states[uid].update(job)
            self.queue.add(uid)
        elif job_state := self.job_states.pop(uid, None):
            job_state.mailbox.wake_all()
            self.queue.add(uid)  # its pods may be left
