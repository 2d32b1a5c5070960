"""Makes a rank poll for rank 0's store every few milliseconds. torch alone would back off for up to a second."""

from __future__ import annotations

import contextlib
import functools
import socket
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

from trainyard_agent.in_rank import import_hooks

MODULE = "torch.distributed.rendezvous"
WAIT_SECONDS = 30
"""After this torch's own waiting, and its own timeout, take over."""


def install() -> None:
    """Patch torch's rendezvous if and when the program imports it."""
    import_hooks.on_import(MODULE, _wrap)


def _wrap(module: ModuleType) -> None:
    create: Callable[..., Any] | None = getattr(module, "_create_c10d_store", None)
    if create is None:  # a torch that is built otherwise merely waits as it always does
        return

    @functools.wraps(create)
    def create_when_listening(*arguments: Any, **options: Any) -> Any:
        with contextlib.suppress(ValueError, TypeError, OverflowError):
            host, port, rank = arguments[:3]
            if rank != 0:
                _await_listener(host, port)
        return create(*arguments, **options)

    module.__dict__["_create_c10d_store"] = create_when_listening


def _await_listener(host: str, port: int) -> None:
    started = time.monotonic()
    while (waited := time.monotonic() - started) < WAIT_SECONDS:
        try:
            socket.create_connection((host, port), timeout=1).close()
            return
        except OSError:
            time.sleep(0.003 + waited / 100)
