"""pdb on a socket. When its user leaves, the program goes on."""

from __future__ import annotations

import contextlib
import pdb
import socket
from typing import Any

from trainyard_agent import reporting

SILENT_SECONDS = 3600
"""A user who types nothing for this long counts as gone."""


class _Terminal:
    """The socket as pdb's input and output. A broken connection reads as the end of the input."""

    encoding = "utf-8"

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(SILENT_SECONDS)
        self._connection, self._lines = connection, connection.makefile("r", encoding="utf-8", errors="replace")

    def readline(self) -> str:
        with contextlib.suppress(OSError, ValueError):
            return self._lines.readline()
        return ""

    def write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            self._connection.sendall(text.encode(errors="replace"))

    def flush(self) -> None:
        pass

    def close(self) -> None:
        self._lines.close()
        self._connection.close()


class Debugger(pdb.Pdb):
    def __init__(self, connection: socket.socket) -> None:
        self._terminal = _Terminal(connection)
        stream: Any = self._terminal
        super().__init__(stdin=stream, stdout=stream, nosigint=True, readrc=False)
        self.attached, self._done = True, False

    def interaction(self, *arguments: Any) -> None:
        super().interaction(*arguments)
        if self._done:
            self._close()

    def set_continue(self) -> None:
        """Go on. The user stays attached only if they have set a breakpoint of their own to come back at."""
        super().set_continue()
        self._done = not self.breaks

    def set_quit(self) -> None:
        super().set_quit()
        self._done = True

    def do_EOF(self, arg: str) -> bool:
        self.clear_all_breaks()
        self.set_continue()
        return True

    def detach(self) -> None:
        if self.attached:
            self.do_EOF("")
            self._close()

    def _close(self) -> None:
        self.attached = False
        self._terminal.close()
        reporting.report_breakpoint(None)
