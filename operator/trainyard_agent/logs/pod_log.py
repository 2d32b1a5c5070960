"""The sink that writes to the container's standard output and error, which `kubectl logs` shows."""

from __future__ import annotations

import os

from trainyard_agent.logs.sinks import STDERR, STDOUT, Output, Sink

AGENT_PREFIX = b"[trainyard] "


class PodLog(Sink):
    """Writes the output byte for byte, with each line's rank before it. Two writers never share a line.

    A write can block for ever, as when the node's disk is full. The ranks then wait, and the agent does not.
    """

    lossless = True

    def __init__(self, stdout: int = STDOUT, stderr: int = STDERR) -> None:
        self._descriptors = {STDOUT: stdout, STDERR: stderr}
        self._in_mid_line: dict[int, object] = {}
        """For each stream, the writer whose line is unfinished."""
        super().__init__()

    def write(self, output: Output) -> None:
        prefix = b"" if output.rank is None else b"[rank %d] " % output.rank
        unfinished = self._in_mid_line.get(output.stream)
        start = prefix if unfinished is None else b"" if unfinished is output.writer else b"\n" + prefix
        self._in_mid_line[output.stream] = None if output.data.endswith((b"\n", b"\r")) else output.writer
        lines = output.data.splitlines(keepends=True)  # a carriage return ends one too, so progress bars show live
        write_all(self._descriptors[output.stream], start + prefix.join(lines))

    def write_gap(self, lines: int) -> None:
        self.write(Output(AGENT_PREFIX + b"The log was blocked, so %d of these messages are missing\n" % lines))


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]
