"""Runs a local warm cluster apart from the client that made it.

It reads a manifest from its first line of input, and prints `started` or an error. It goes on once its input ends.
"""

import json
import os
import sys

from trainyard.api.status import Status
from trainyard.local.runner import run


def _on_status(_: Status) -> None:
    if not sys.stdin.closed:
        print("started", flush=True)
        sys.stdin.read()  # the client connects meanwhile, and so hears of even the earliest failure
        sys.stdin.close()
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


if __name__ == "__main__":
    try:
        run(json.loads(sys.stdin.readline()), None, _on_status, lambda *_: None, lambda *_: None)
    except ValueError as error:
        sys.exit(str(error))
