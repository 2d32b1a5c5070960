"""TensorBoard logs on any storage: a series of small event files, each written once."""

import io
import time
from collections.abc import Mapping
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from trainyard_agent import JobError, busy, warn
from trainyard_checkpoint.storage import Location

FLUSH_SECONDS = 60


class EventLog:
    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._pending: list[Any] = []
        self._begun = False
        self._due_at = time.monotonic() + FLUSH_SECONDS

    def add(self, step: int, metrics: Mapping[str, float]) -> None:
        """Log metrics at a step. A training loss waits for the next flush, and all else is written at once."""
        training = "loss" in metrics
        if not self._begun:  # TensorBoard forgets what earlier attempts logged from this step on
            start = SessionLog(status=SessionLog.START)
            self._pending.append(Event(wall_time=time.time(), step=step if training else step + 1, session_log=start))
            self._begun = True
        values = [Summary.Value(tag=name, simple_value=value) for name, value in metrics.items()]
        self._pending.append(Event(wall_time=time.time(), step=step, summary=Summary(value=values)))
        if not training or time.monotonic() >= self._due_at:
            self.flush()

    def flush(self) -> None:
        """Write the pending events as one file. A failure is only a warning, and the events wait for the next flush."""
        if not self._pending:
            return
        content = io.BytesIO()
        records = RecordWriter(content)
        for event in (Event(wall_time=self._pending[0].wall_time, file_version="brain.Event:2"), *self._pending):
            records.write(event.SerializeToString())
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)  # TensorBoard reads files in the order of their names
        try:
            with busy():
                (self._folder / f"events.out.tfevents.{seconds}.{nanoseconds:09}").write(content.getvalue())
        except JobError as error:
            warn("LogsNotSaved", error.message)
        else:
            self._pending.clear()
        self._due_at = time.monotonic() + FLUSH_SECONDS

    def state_dict(self) -> dict[str, Any]:
        """Flush the log, and return no state.

        The log is a part of the checkpoint only so that it is written before each save. A resumed run then leaves no
        gap.
        """
        self.flush()
        return {}

    def load_state_dict(self, state: object) -> None:
        pass
