"""Takes what the agent has spooled, and the job's record, to the store."""

import contextlib
import os
import time
from pathlib import Path
from typing import Any

from trainyard_agent import JobError
from trainyard_agent.store import writers
from trainyard_agent.store.spool import ENDED, SpoolFile, spool_files
from trainyard_checkpoint.storage import Location
from trainyard_store import job_records, segments
from trainyard_store.job_folder import JobFolder
from trainyard_store.segments import Segment
from trainyard_uploader.link import AgentGone, Link

INTERVAL_SECONDS = 4
"""A node that loses power loses what it wrote in this time, and in the time that an upload takes."""
LOOK_SECONDS = 1


class History:
    def __init__(self, link: Link, exchange: Path, uri: str) -> None:
        self._link, self._exchange, self._uri = link, exchange, uri
        self._sent: dict[SpoolFile, list[Segment]] = {}
        """The small segments of each spool file that is still growing."""
        self._marks: dict[int, Location | None] = {}
        """For each attempt, the mark that says that its log is incomplete. It is None once the log is whole."""
        self._record: dict[str, Any] | None = None
        self._problem: str | None = None

    def run(self) -> None:
        while True:
            self._await_turn()
            last, self._problem = self._link.ended, None
            try:
                self.upload(JobFolder.at(self._uri))
            except JobError as error:
                self._problem = error.message
            except OSError as error:
                self._problem = f"the history that waits in the pod cannot be read: {error}"
            with contextlib.suppress(AgentGone):
                self._link.tell(historyProblem=self._problem)
            if last:
                return

    def _await_turn(self) -> None:
        """Wait for the next upload. It comes early when a spool file is complete, so that a flood finds room.

        It also comes early when an attempt's processes end, since their pod may go next.
        """
        due, task = time.monotonic() + INTERVAL_SECONDS, self._link.task
        while not self._link.ended and (left := due - time.monotonic()) > 0:
            self._link.wait(task, min(left, LOOK_SECONDS))
            before, task = task, self._link.task
            if task != before and task.writers in (*writers.CLEAN, writers.DEAD):
                return
            kinds = [file.kind for file in spool_files(str(self._exchange))]
            if len(kinds) > len(set(kinds)) and not self._problem:
                return

    def upload(self, folder: JobFolder) -> None:
        ended, files = (self._exchange / ENDED).exists(), spool_files(str(self._exchange))
        newest = {file.kind: file for file in files}
        for file in files:
            if file.kind == segments.LOG and file.attempt not in self._marks:
                new = segments.open_mark(folder.stream(file.attempt, file.kind), file.member, file.pod)
                new.write(b"")
                self._marks[file.attempt] = new
            self._upload_file(folder, file, complete=file != newest[file.kind])
        for attempt, mark in self._marks.items():
            if mark and (ended or attempt < max(self._marks)):
                mark.delete()
                self._marks[attempt] = None
        if (record := self._link.task.record) and record != self._record:
            job_records.write(folder, record)
            self._record = record

    def _upload_file(self, folder: JobFolder, file: SpoolFile, complete: bool) -> None:
        """Upload a spool file's new lines. A complete file becomes one segment, which replaces its small ones."""
        path, stream, sent = (
            self._exchange / file.name,
            folder.stream(file.attempt, file.kind),
            self._sent.get(file, []),
        )
        start = sent[-1].end if sent and not complete else file.start
        with path.open("rb") as spooled:
            spooled.seek(start - file.start)
            data = spooled.read()
        data = data[: data.rfind(b"\n") + 1]
        segment = Segment(file.member, file.pod, start, start + len(data))
        if data and segment not in sent:
            segments.write(stream, segment, data)
            sent = self._sent[file] = [*sent, segment]
        if complete:
            os.unlink(path)
            with contextlib.suppress(JobError):  # readers pass over the small segments
                for small in set(self._sent.pop(file, [])) - {segment}:
                    (stream / small.name).delete()
