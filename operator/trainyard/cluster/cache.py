"""The newest known version of each job and pod, whether it came from a watch, a list or the answer to a write."""

import time
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from trainyard.api.job import Job
from trainyard.controller.pods.state import PodState

T = TypeVar("T", Job, PodState)
TOMBSTONE_SECONDS = 900
SMALLEST_PAGE, LARGEST_PAGE = 16, 250


class Cache(Generic[T]):
    """Objects by UID and by job. The cache never goes back to an older version, nor brings a deleted object back."""

    def __init__(
        self, job_of: Callable[[T], str], changed: Callable[[str], None], seen: Callable[[T], None] = lambda _: None
    ) -> None:
        """`seen` is called with each new version, and then `changed` with the UID of the job that it concerns."""
        self._job_of: Callable[[T], str] = job_of
        self._changed = changed
        self._seen: Callable[[T], None] = seen
        self._items: dict[str, T] = {}
        self._by_job: dict[str, set[str]] = {}
        self._deleted: dict[str, float] = {}

    def get(self, uid: str) -> T | None:
        return self._items.get(uid)

    def all(self) -> list[T]:
        return list(self._items.values())

    def of_job(self, job_uid: str) -> list[T]:
        return [self._items[uid] for uid in self._by_job.get(job_uid, ())]

    def page_size(self) -> int:
        """Return how many objects to list at a time, which is a fifth of those that are known.

        A decoded pod takes about 100 kB, and the process keeps much of the memory that its largest page once took.
        """
        return min(max(len(self._items) // 5, SMALLEST_PAGE), LARGEST_PAGE)

    def put(self, item: T) -> None:
        old = self._items.get(item.uid)
        if item.uid in self._deleted or (old and old.version >= item.version):
            return
        if old and self._job_of(old) != self._job_of(item):
            self._unlink(old)
        self._items[item.uid] = item
        self._by_job.setdefault(self._job_of(item), set()).add(item.uid)
        self._seen(item)
        self._changed(self._job_of(item))

    def remove(self, uid: str) -> None:
        now = time.monotonic()
        self._deleted.setdefault(uid, now)
        while (oldest := next(iter(self._deleted))) != uid and self._deleted[oldest] < now - TOMBSTONE_SECONDS:
            del self._deleted[oldest]
        if old := self._items.pop(uid, None):
            self._unlink(old)

    def keep_only(self, known: Iterable[T], listed: set[str], version: int) -> None:
        """Forget those of `known` that a list at `version` should have shown and did not."""
        for item in known:
            if item.uid not in listed and item.version <= version:
                self.remove(item.uid)

    def _unlink(self, item: T) -> None:
        job_uid = self._job_of(item)
        self._by_job[job_uid].discard(item.uid)
        if not self._by_job[job_uid]:
            del self._by_job[job_uid]
        self._changed(job_uid)
