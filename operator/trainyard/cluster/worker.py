"""The workers take a job from the queue, ask the controller for a plan, write its status, and then do the rest."""

import asyncio
import logging
import time
from dataclasses import replace

from trainyard.api.job import Job
from trainyard.cluster import actions, events, lists, obstacles, templates
from trainyard.cluster.client import JOBS, RAY_CLUSTERS, ApiError, Client
from trainyard.cluster.metrics import RECONCILE_ERRORS, RECONCILE_SECONDS
from trainyard.cluster.state import JobState, State
from trainyard.controller import children
from trainyard.controller.consistency.templates import to_look_up
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Plan
from trainyard.controller.reconcile import reconcile
from trainyard.controller.runtime_choice import needs_kuberay_lookup
from trainyard.controller.scheduling.obstacles import PATIENCE
from trainyard.settings import Settings

WORKERS = 16
PROGRESS_SECONDS = 5.0
PROGRESS_WRITES_PER_SECOND = 20
MAX_RETRY_SECONDS = 10
log = logging.getLogger(__name__)


class Workers:
    def __init__(self, client: Client, state: State, settings: Settings) -> None:
        self._client, self._state, self._settings = client, state, settings
        self._next_slot = 0.0

    async def run(self) -> None:
        await asyncio.gather(self._tick(), *(self._work() for _ in range(WORKERS)))

    async def _tick(self) -> None:
        while True:
            self._state.tick()
            await asyncio.sleep(1)

    async def _work(self) -> None:
        queue = self._state.queue
        while True:
            uid = await queue.take()
            job, job_state = self._state.jobs.get(uid), self._state.job_states.get(uid)
            try:
                if job and job_state:
                    with RECONCILE_SECONDS.time():
                        await self.reconcile_job(job, job_state)
                    job_state.errors = 0
                else:
                    await self._clean_up(uid)
            except Exception as error:
                self._log_error(error, job)
                queue.add_after(uid, min(MAX_RETRY_SECONDS, 0.05 * 2 ** min(job_state.errors if job_state else 16, 16)))
                if job_state:
                    job_state.errors += 1
            queue.done(uid)

    async def _clean_up(self, uid: str) -> None:
        """Deal with the pods of a job that is gone."""
        left, wake_at = children.after_deletion(self._state.pods.of_job(uid), time.time())
        if wake_at:
            self._state.queue.add_after(uid, wake_at - time.time())
        await actions.change_pods(self._client, self._state, left)

    def _log_error(self, error: Exception, job: Job | None) -> None:
        code = error.code if isinstance(error, ApiError) else None
        RECONCILE_ERRORS.inc(code != 409)
        level = logging.DEBUG if code == 409 else logging.WARNING
        log.log(
            level, "Will try again: %s", error, exc_info=code is None, extra=events.log_fields(job) if job else None
        )

    async def reconcile_job(self, job: Job, job_state: JobState) -> None:
        """Reconcile one job. If a creation is refused, reconcile once more, so that the status says why."""
        told, job_state.left_alone = job_state.left_alone, bool(job.later_version and not job.deleting)
        if job.namespace in self._state.unlisted or (told and job_state.left_alone):
            return
        has_kuberay = needs_kuberay_lookup(job) and await self._client.serves(RAY_CLUSTERS, job.namespace)
        name = to_look_up(job)
        template = name and await templates.look_up(self._client, name, job.namespace, self._settings.namespace)
        observation = replace(self._observe(job, job_state), has_kuberay=has_kuberay, template=template)
        plan = reconcile(observation)
        if plan.needs_fresh_pods:
            await lists.refresh_pods(self._client, self._state, job)
            observation = replace(self._observe(job, job_state), fresh=True)
            plan = reconcile(observation)
        try:
            await self._apply(plan, observation, job_state)
        except actions.Refused as refused:
            if current := self._state.jobs.get(job.uid):
                observation = replace(self._observe(current, job_state), refusal=refused.refusal)
                await self._apply(reconcile(observation), observation, job_state)

    def _observe(self, job: Job, job_state: JobState) -> Observation:
        self._state.tick()
        partial_since = job.status.group and job.status.group.partial_since
        due = partial_since and time.time() + 1 >= partial_since + job.spec.timeouts.gang_seconds
        return Observation(
            rival_at=self._state.rival_at(job) if due else float("-inf"),
            job=job,
            settings=self._settings,
            now=time.time(),
            pods=self._state.pods_of(job),
            reports=dict(job_state.mailbox.reports),
            listening_since=self._state.listening_since,
            complaints=job_state.obstacles,
        )

    async def _apply(self, plan: Plan, observation: Observation, job_state: JobState) -> None:
        job, queue = observation.job, self._state.queue
        if plan.wake_at is not None:
            queue.add_after(job.uid, plan.wake_at - time.time())
        changed = plan.status != job.status
        if changed and plan.can_wait and (delay := self._progress_delay(job_state)):
            queue.add_after(job.uid, delay)
        else:
            if changed:
                await self._write(job, plan)
            job_state.mailbox.recorded = dict(observation.reports)
        try:
            await actions.perform(self._client, self._state, job, plan.actions)
        finally:
            for event in plan.events:
                await events.post(self._client, job, event)
        if plan.ask_about and observation.now >= job_state.obstacles_read_at + PATIENCE:
            job_state.obstacles_read_at = observation.now
            obstacle = await obstacles.look_up(self._client, job.namespace, plan.ask_about)
            job_state.obstacles = {plan.ask_about.name: obstacle} if obstacle else {}
            queue.add(job.uid)

    def _progress_delay(self, job_state: JobState) -> float:
        """Return how long a write of mere progress must wait, or 0. A job that waits keeps its place in line."""
        now = time.monotonic()
        if job_state.progress_slot is None:
            if (rest := job_state.progress_written_at + PROGRESS_SECONDS - now) > 0:
                return rest
            job_state.progress_slot = max(now, self._next_slot)
            self._next_slot = job_state.progress_slot + 1 / PROGRESS_WRITES_PER_SECOND
        if job_state.progress_slot > now:
            return job_state.progress_slot - now
        job_state.progress_slot, job_state.progress_written_at = None, now
        return 0

    async def _write(self, job: Job, plan: Plan) -> None:
        """Write the status. The write fails if the job has changed since it was read, so no stale decision is kept."""
        path = JOBS.path(job.namespace, job.name)
        identity = {"name": job.name, "uid": job.uid, "resourceVersion": str(job.version)}
        body = {"apiVersion": JOBS.api_version, "kind": job.reference["kind"], "metadata": identity}
        try:
            written = await self._client.request("PUT", f"{path}/status", body | {"status": plan.status.to_json()})
        except ApiError as error:
            if error.code == 409:  # do not count on the watch to bring the newer version
                self._state.jobs.put(Job.parse(await self._client.request("GET", path)))
            raise
        self._state.jobs.put(Job.parse(written))
