"""Waiting for what another process does."""

import time


def eventually(condition, what, seconds=180):
    """Poll the condition, and return its first true value. The limit allows for a busy machine."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what() if callable(what) else what}"
        time.sleep(0.05)
    return value
