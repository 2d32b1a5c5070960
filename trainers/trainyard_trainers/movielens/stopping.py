"""Saving before a stop. SIGTERM never reaches Ray Train's workers, so they learn of a stop in two other ways.

The driver passes its own SIGTERM on through Ray's key-value store. A worker's pod that is being evicted writes a notice
into a file, and then waits for the lock that the training workers hold on that file.
"""

import contextlib
import fcntl
import os
import signal
import threading
import uuid
from collections.abc import Callable, Iterator
from typing import TypeVar

from ray.experimental import internal_kv

from trainyard_agent import JobError, report
from trainyard_checkpoint.format.naming import step_of
from trainyard_checkpoint.reading.catalog import Catalog
from trainyard_checkpoint.saving.termination import EXIT_CODE, asked_to_stop
from trainyard_checkpoint.settings import Settings

NOTICE_VARIABLE = "TRAINYARD_RAY_NOTICE"
POLL_SECONDS = 0.2

T = TypeVar("T")


@contextlib.contextmanager
def passing_on_sigterm() -> Iterator[str | None]:
    """In the driver: let SIGTERM ask the workers to save, and exit with 143 when the block ends.

    This gives the key that the workers watch. With no checkpoint.uri there is none, and SIGTERM acts at once.
    """
    if not (uri := Settings.from_environment().uri):
        yield None
        return
    key, received = f"trainyard-stop-{uuid.uuid4().hex}", []

    def pass_on(number: int, _: object) -> None:
        received.append(number)
        internal_kv._internal_kv_put(key, "stop")

    previous = signal.signal(signal.SIGTERM, pass_on)
    try:
        yield key
    finally:
        signal.signal(signal.SIGTERM, previous)
        if received:
            _report_newest(uri)
            raise SystemExit(EXIT_CODE)


def _report_newest(uri: str) -> None:
    """Report the newest checkpoint from the driver.

    The first worker has reported it too, but the attempt may be over before that worker's next heartbeat.
    """
    with contextlib.suppress(JobError):  # there is none yet, or it is in a folder that only the worker sees
        name, folder = next(iter(Catalog(uri).folders().items()))
        report(checkpoint=folder.uri, checkpoint_step=step_of(name))


def until_stopped(train: Callable[[], T], key: str | None) -> T | None:
    """In a worker: train, or save and return None once any worker has been asked to stop.

    A worker whose own pod is leaving does not return. Its death then tells the driver to go on without that node.
    """
    if not key:
        return train()
    over = threading.Event()
    with _holding_pod() as is_leaving:

        def listen() -> None:
            while not over.wait(POLL_SECONDS):
                if is_leaving() or internal_kv._internal_kv_exists(key):
                    asked_to_stop.set()

        listener = threading.Thread(target=listen, name="trainyard-stop", daemon=True)
        listener.start()
        try:
            return train()
        except SystemExit:  # from the Checkpointer, once the checkpoint is committed
            leaving = is_leaving()
        finally:
            over.set()
            listener.join()
    if leaving:
        threading.Event().wait()
    return None


@contextlib.contextmanager
def _holding_pod() -> Iterator[Callable[[], bool]]:
    """Keep this pod's preStop hook waiting, and give a function that tells whether the hook has been started."""
    if not (path := os.environ.get(NOTICE_VARIABLE)):
        yield lambda: False
        return
    with open(path, "ab") as notice:
        fcntl.flock(notice, fcntl.LOCK_SH)
        yield lambda: os.fstat(notice.fileno()).st_size > 0
