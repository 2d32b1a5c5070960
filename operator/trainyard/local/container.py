"""The processes that stand in for a pod's container, and their output as lines."""

import os
import signal
import subprocess
import sys
from collections import deque
from pathlib import Path
from typing import IO

INIT = Path(__file__).with_name("container_init.py")
CHUNK = 64 * 1024
MAX_LINE = 16 * 2**20


class Container:
    def __init__(self, argv: list[str], environment: dict[str, str], folder: Path, keepalive: int) -> None:
        """Start the command in a session of its own, so that Ctrl-C reaches only the caller.

        The command is killed if the calling thread ends. It inherits the descriptor `keepalive`.
        """
        self._init = subprocess.Popen(
            [sys.executable, "-I", "-S", INIT, str(os.getpid()), *argv],
            env=environment,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[keepalive],
            start_new_session=True,
        )
        self.pipes = {pipe: bytearray() for pipe in (self._init.stdout, self._init.stderr) if pipe}
        """The output pipes that are still open, each with the start of its next line."""
        self.last_lines: deque[bytes] = deque(maxlen=20)

    def read(self, pipe: IO[bytes]) -> list[bytes]:
        """Read once from a pipe that is ready, and return the lines that are now complete, with their endings."""
        data, pending = os.read(pipe.fileno(), CHUNK), self.pipes[pipe]
        if not data:
            del self.pipes[pipe]
            pipe.close()
            return [bytes(pending) + b"\n"] if pending else []
        pending += data
        rest = len(data) - max(data.rfind(b"\n"), data.rfind(b"\r")) - 1
        if rest == len(data):
            if len(pending) < MAX_LINE:
                return []
            rest = 0
        lines = bytes(pending[: len(pending) - rest]).splitlines(keepends=True)
        del pending[: len(pending) - rest]
        self.last_lines.extend(lines)
        return lines

    @property
    def exit_code(self) -> int | None:
        """The exit code, or None until all output has been read. The init process holds the pipes until it exits."""
        if self.pipes:
            return None
        code = self._init.wait()
        return code if code >= 0 else 128 - code

    def terminate(self) -> None:
        self._init.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self._init.send_signal(signal.SIGHUP)

    def close(self) -> None:
        self.kill()
        for pipe in self.pipes:
            pipe.close()
        self._init.wait()
