"""Where the page finds jobs: on the cluster, and in a store that remembers those which are gone."""

import contextlib
import functools
import threading
import time
from concurrent.futures import Future

from trainyard.client import Client, Job, KeptJob, NotFound, Refused, TrainyardError
from trainyard.client.errors import NoCluster
from trainyard.client.job_index import JobIndex
from trainyard.client.kept import files
from trainyard.client.kept import jobs as kept_jobs
from trainyard.client.kept.curves import Curves
from trainyard.views.explanation import Explanation

STORE_SECONDS = 60
LISTING_SECONDS = 0.5
MAX_INDEXES, MAX_CURVES = 32, 16
FORBIDDEN = 403


class Sources:
    def __init__(self, client: Client, store: str | None) -> None:
        self.client, self._store = client, store
        self._indexes: dict[str | None, JobIndex] = {}
        self.sees_all = True
        """Whether the user may list the jobs of every namespace."""
        self._stored: list[Job] = []
        self._store_read_at: float | None = None
        self._lock = threading.Lock()
        self.store_problem: str | None = None
        self.last_explained: Explanation | None = None
        self._listing: tuple[object, Future[set[int | None]]] = None, Future()
        self.curves = functools.lru_cache(MAX_CURVES)(Curves)

    def live(self, namespace: str) -> list[Job]:
        """Return the cluster's jobs. A user who may not list them all gets one namespace's, by default their own."""
        if self.sees_all:
            try:
                return self._index(None).jobs()
            except Refused as error:
                if error.code != FORBIDDEN:
                    raise
                self.sees_all = False
            except NoCluster:
                if not self._store:
                    raise
                return []
        return self._index(namespace or self.client.namespace).jobs()

    def stored(self) -> list[Job]:
        """Return the store's jobs. After the first time, they are read again in the background."""
        with self._lock:
            if self._store and self._store_read_at is None:
                self._read_store(self._store)
            elif self._store and time.monotonic() > (self._store_read_at or 0) + STORE_SECONDS:
                self._store_read_at = time.monotonic()
                threading.Thread(target=self._read_store, args=(self._store,), daemon=True).start()
        return self._stored

    def find(self, namespace: str, name: str, uid: str | None) -> tuple[Job, bool]:
        """Return a job, and whether only the store has it. Without `uid`, it is the newest of that name."""
        try:
            if uid in (None, (job := self.client.within(namespace).get(name)).uid):
                return job, False
            missing: TrainyardError = NotFound(f"that {name} has been deleted, and a later job has its name")
        except TrainyardError as error:
            missing = error
        same = [
            job for job in self.stored() if (job.namespace, job.name) == (namespace, name) and uid in (None, job.uid)
        ]
        if not same or not (uid or isinstance(missing, NotFound | NoCluster)):
            raise missing
        return same[-1], True

    def kept(self, job: Job, archived: bool) -> KeptJob:
        return KeptJob.as_recorded(job) if archived else KeptJob.of(job)

    def checkpoint_steps(self, job: Job, look: bool) -> list[int]:
        """Return the step of the job's last checkpoint and, with `look`, of the others if storage answers in time."""
        steps = {job.status.saved.step} if job.status.saved else set()
        if look and job.status.saved:
            key, (listed_for, listing) = (job.uid, job.status.saved.uri), self._listing
            if listed_for != key:
                self._listing = key, (listing := Future())
                threading.Thread(target=_list_checkpoints, args=(job, listing), daemon=True).start()
            with contextlib.suppress(TimeoutError):
                steps |= listing.result(LISTING_SECONDS)
        return sorted(step for step in steps if step is not None)

    def forget_store(self) -> None:
        """Read the store again soon, since a job has just left the cluster."""
        self._store_read_at = self._store_read_at and time.monotonic() - STORE_SECONDS

    def _index(self, namespace: str | None) -> JobIndex:
        with self._lock:
            if namespace not in self._indexes:
                self._indexes[namespace] = self.client.index(namespace)
            if len(self._indexes) > MAX_INDEXES:
                self._indexes.pop(next(iter(self._indexes))).close()
            return self._indexes[namespace]

    def _read_store(self, store: str) -> None:
        try:
            found = []
            for body in kept_jobs.manifests_in(store):
                with contextlib.suppress(TrainyardError):  # a damaged record
                    found.append(kept_jobs.parsed(body))
            self._stored, self.store_problem = found, None
        except TrainyardError as error:
            self.store_problem = str(error)
        self._store_read_at = time.monotonic()


def _list_checkpoints(job: Job, steps: Future[set[int | None]]) -> None:
    try:
        steps.set_result({summary.step for summary in files.checkpoints(job)})
    except TrainyardError:
        steps.set_result(set())
