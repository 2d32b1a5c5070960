"""Joins this process's standard streams to a command in a pod."""

import contextlib
import json
import os
import select
import sys
from collections.abc import Iterator

from trainyard.client.pods.exec_stream import OUTCOME, RESIZE, STDERR, STDIN, ExecStream

KEYBOARD = 0
RESIZE_SECONDS = 0.5
"""How often the window's size is checked."""


def join(stream: ExecStream, tty: bool) -> int:
    """Copy input and output until the command ends, and return its exit code."""
    sources, size = [stream.fileno(), KEYBOARD], os.terminal_size((0, 0))
    with _raw_keys() if tty else contextlib.nullcontext():
        while True:
            if tty and size != (size := os.get_terminal_size(KEYBOARD)):
                stream.send(RESIZE, json.dumps({"Width": size.columns, "Height": size.lines}).encode())
            ready = sources[:1] if stream.has_frames else select.select(sources, [], [], RESIZE_SECONDS)[0]
            if stream.fileno() in ready:
                channel, data = stream.receive()
                if channel == OUTCOME:
                    return stream.exit_code
                sink = sys.stderr.buffer if channel == STDERR else sys.stdout.buffer
                sink.write(data)
                sink.flush()
            elif ready and (typed := os.read(KEYBOARD, 1 << 16)):
                stream.send(STDIN, typed)
            elif ready:
                stream.end_input()
                sources.pop()


@contextlib.contextmanager
def _raw_keys() -> Iterator[None]:
    import termios  # which Windows lacks
    import tty

    before = termios.tcgetattr(KEYBOARD)
    tty.setraw(KEYBOARD)
    try:
        yield
    finally:
        termios.tcsetattr(KEYBOARD, termios.TCSADRAIN, before)
