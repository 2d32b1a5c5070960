import contextlib
import os
import sys

from trainyard.local.container import CHUNK, MAX_LINE, Container


def test_a_line_without_end_is_cut_and_loses_nothing(tmp_path):
    argv = [sys.executable, "-S", "-c", f"print('x' * {MAX_LINE + 2 * CHUNK})"]
    with (
        open(os.devnull) as keepalive,
        contextlib.closing(Container(argv, dict(os.environ), tmp_path, keepalive.fileno())) as container,
    ):
        output, lines = next(iter(container.pipes)), []
        while not output.closed:
            lines += container.read(output)
    first, rest = map(len, lines)
    assert MAX_LINE <= first < MAX_LINE + CHUNK
    assert first + rest == MAX_LINE + 2 * CHUNK + 1
