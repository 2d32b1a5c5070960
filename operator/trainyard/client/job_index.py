"""The jobs of a namespace or a cluster, kept current by a watch, for a reader that asks again and again."""

import contextlib
import threading

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.client.apiserver.connection import Connection, path_of
from trainyard.client.apiserver.watching import watch
from trainyard.client.errors import TrainyardError
from trainyard.client.feed import Stop
from trainyard.client.records import parse_job

PROBE_SECONDS = 5


class JobIndex:
    def __init__(self, connection: Connection, namespace: str | None) -> None:
        self._connection, self._path = connection, path_of(names.PLURAL, namespace)
        self._jobs: dict[str, Job] = {}
        self._watcher: threading.Thread | None = None
        self._starting, self._stop = threading.Lock(), Stop()

    def jobs(self) -> list[Job]:
        """Return the jobs. Raise if the cluster does not answer now, since the watch would hide that."""
        with self._starting:
            if self._watcher and self._watcher.is_alive():
                self._connection.with_timeout(PROBE_SECONDS).request("GET", self._path, limit="1")
            else:
                listing = self._connection.request("GET", self._path)
                self._jobs = {}
                for body in listing["items"]:
                    self._take(body)
                self._watcher = threading.Thread(target=self._follow, args=(listing,), daemon=True)
                self._watcher.start()
        return list(self._jobs.values())

    def close(self) -> None:
        self._stop.set()

    def _follow(self, listing: Json) -> None:
        version, uids = listing["metadata"]["resourceVersion"], list(self._jobs)
        listing.clear()
        with contextlib.suppress(TrainyardError):  # the next reader lists again, and hears why
            for body, deleted in watch(self._connection, self._path, self._stop, uids, version):
                if deleted:
                    self._jobs.pop(body["metadata"]["uid"], None)
                else:
                    self._take(body)

    def _take(self, body: Json) -> None:
        with contextlib.suppress(ValueError):  # one job whose status was damaged by hand must not hide the others
            self._jobs[body["metadata"]["uid"]] = parse_job(body)
