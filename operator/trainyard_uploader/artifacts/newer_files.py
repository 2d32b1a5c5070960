"""Keeps apart the files that are newer than the last set. They can be fetched, but are never restored."""

import contextlib
import functools
import os
import resource
import threading
import time
from collections.abc import Callable

from trainyard_agent import JobError
from trainyard_store import file_sets
from trainyard_store.file_sets import FileSet
from trainyard_store.job_folder import JobFolder
from trainyard_uploader.artifacts.tree import Stat
from trainyard_uploader.artifacts.upload import Changed, Source, Upload
from trainyard_uploader.link import FileTrouble, Link

MAX_OPEN_FILES = 512
"""With more files than this, a restart waits for their upload."""
MAX_PENDING = 3
"""While the store is away, the files of only this many attempts are held."""
RETRY_SECONDS = 5


class NewerFiles:
    def __init__(self, link: Link, folder: JobFolder, on_done: Callable[[int], None]) -> None:
        self._link, self._folder, self._on_done = link, folder, on_done
        self._pending: list[int] = []
        self.problem: str | None = None
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))

    @property
    def busy(self) -> bool:
        return bool(self._pending)

    def keep(self, files: dict[str, Stat], attempt: int, node: int) -> None:
        """Return once the files may be removed. They are held open, so that a restart need not wait for them."""
        if not any(stat.kind != "folder" for stat in files.values()):
            return
        if len(files) > MAX_OPEN_FILES:
            self._upload(
                {path: Source(files[path], functools.partial(self._open, path)) for path in files}, attempt, node
            )
            return
        sources, descriptors = {}, []
        for path, stat in files.items():
            with contextlib.suppress(Changed):
                descriptors.append(self._open(path) if stat.kind == "file" else -1)
                sources[path] = Source(stat, functools.partial(os.dup, descriptors[-1]))
        self._pending.append(attempt)
        threading.Thread(target=self._upload_held, args=(sources, descriptors, attempt, node), daemon=True).start()

    def _open(self, path: str) -> int:
        try:
            return self._link.open("read", path=path)
        except FileTrouble as trouble:
            raise Changed from trouble

    def _upload_held(self, sources: dict[str, Source], descriptors: list[int], attempt: int, node: int) -> None:
        try:
            while attempt in self._pending[-MAX_PENDING:]:
                try:
                    self._upload(sources, attempt, node)
                    break
                except JobError as error:
                    self.problem = error.message
                    time.sleep(RETRY_SECONDS)
        finally:
            for descriptor in filter((0).__le__, descriptors):
                os.close(descriptor)
            self._pending.remove(attempt)

    def _upload(self, sources: dict[str, Source], attempt: int, node: int) -> None:
        entries = Upload(self._folder.newer, attempt, node).run(sources)
        file_sets.write(self._folder.newer / str(attempt) / f"{node}.json", FileSet(attempt, entries=entries))
        self.problem = None
        self._on_done(attempt)
