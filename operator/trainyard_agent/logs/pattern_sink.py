"""The sink that feeds an attempt's output to the process that matches `progress.logPattern`."""

from __future__ import annotations

import os
import time

from trainyard_agent import processes
from trainyard_agent.in_rank import status_file
from trainyard_agent.logs.pod_log import write_all
from trainyard_agent.logs.sinks import Output, Sink

MAX_LINE = 4095
FINISH_SECONDS = 1.0


class PatternSink(Sink):
    """Starts the pattern reader, and sends it each line, cut at MAX_LINE bytes."""

    def __init__(self, pattern: str, environment: dict[str, str]) -> None:
        source, self._pipe = os.pipe()
        words = processes.own_module("trainyard_agent.logs.pattern_reader", pattern)
        self.pid = processes.spawn(words, {**environment, "RANK": str(status_file.NO_RANK)}, 2, 2, source)
        os.close(source)
        super().__init__()

    def write(self, output: Output) -> None:
        write_all(self._pipe, b"".join(line[:MAX_LINE] + b"\n" for line in output.data.splitlines()))

    def write_gap(self, lines: int) -> None:
        """Say nothing: only the newest match counts, so a later line makes up for the missing ones."""

    def release(self) -> None:
        os.close(self._pipe)

    def finish(self) -> None:
        """Close the sink, and give the reader a moment to match the last lines and exit."""
        self.close()
        deadline = time.monotonic() + FINISH_SECONDS
        while time.monotonic() < deadline and not processes.has_exited(self.pid):
            time.sleep(0.005)
