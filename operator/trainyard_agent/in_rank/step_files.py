"""The files in which a training process notes every report for the job's history, beside its status file."""

from __future__ import annotations

import contextlib
import json
import os
import re
from typing import Any

SWITCH_VARIABLE = "TRAINYARD_EXCHANGE"
"""This variable is set in a job that has a store."""
FILE_BYTES = 1 << 20
"""The files are in memory, so a process begins another at this size, and the agent removes the one before."""
NAME = re.compile(r"([0-9]+)\.([0-9]+)\.steps")


class StepWriter:
    def __init__(self) -> None:
        self._descriptor: int | None = None
        self._number = self._size = 0

    def write(self, folder: str, record: dict[str, Any]) -> None:
        if self._descriptor is None or self._size >= FILE_BYTES:
            if self._descriptor is not None:
                os.close(self._descriptor)
            self._descriptor, self._number, self._size = None, self._number + 1, 0
            path = os.path.join(folder, f"{os.getpid()}.{self._number}.steps")
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._size += os.write(self._descriptor, json.dumps(record).encode() + b"\n")


class StepReader:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._read: dict[str, int] = {}

    def new_lines(self) -> bytes:
        """Return the whole lines that the attempt's processes have added since the last call."""
        lines = []
        with contextlib.suppress(OSError):  # the program may have removed the folder
            files = sorted((int(m[1]), int(m[2]), m[0]) for m in map(NAME.fullmatch, os.listdir(self._folder)) if m)
            newest = {pid: name for pid, _, name in files}
            for pid, _, name in files:
                with open(os.path.join(self._folder, name), "rb", buffering=0) as file:
                    data = os.pread(file.fileno(), 2 * FILE_BYTES, self._read.get(name, 0))
                lines.append(data[: data.rfind(b"\n") + 1])
                self._read[name] = self._read.get(name, 0) + len(lines[-1])
                if name != newest[pid]:
                    os.unlink(os.path.join(self._folder, name))
                    del self._read[name]
        return b"".join(lines)
