"""This process's HDFS clients, and the time limit that hdfs-native's calls lack."""

from __future__ import annotations

import ctypes
import os
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from trainyard_agent import JobError
from trainyard_checkpoint.storage import errors

USER_VARIABLE, CONFIG_VARIABLE = "HADOOP_USER_NAME", "HADOOP_CONF_DIR"
DEFAULT_PORT = 8020
TIMEOUT_SECONDS = 60.0
IDLE_SECONDS = 3.1  # hdfs-native keeps a connection to a DataNode for 3 s after a read

T = TypeVar("T")

_clients: dict[tuple[str | None, ...], Any] = {}
_idle_at = 0.0


def library() -> Any:
    """Import and return hdfs-native, or raise StorageClientMissing."""
    try:
        import hdfs_native
    except ImportError:
        message = "HDFS needs hdfs-native, which is not installed. Add it to the image, or to pip"
        raise JobError(errors.CLIENT_MISSING, message) from None
    return hdfs_native


def client(authority: str) -> Any:
    """Return the client for a NameNode, which all threads share. An empty authority means fs.defaultFS."""
    key = (authority, os.environ.get(USER_VARIABLE), os.environ.get(CONFIG_VARIABLE))
    return _clients.get(key) or _clients.setdefault(key, _connect(authority))


def bounded(call: Callable[[], T]) -> T:
    """Make a call with a time limit.

    A call to a silent server never returns and cannot be interrupted, so it runs in a thread that can be left behind.
    """
    results: list[T] = []
    failures: list[BaseException] = []

    def run() -> None:
        try:
            results.append(call())
        except BaseException as error:  # a panic in Rust is no Exception
            failures.append(error)

    thread = threading.Thread(target=run, name="trainyard-hdfs", daemon=True)
    thread.start()
    thread.join(TIMEOUT_SECONDS)
    if thread.is_alive():
        _abandon_clients()  # the next call gets a new connection
        raise TimeoutError(f"no answer in {TIMEOUT_SECONDS:g} s")
    if failures:
        raise failures.pop()
    return results[0]


def note_read() -> None:
    """Note that a read has ended, and so that hdfs-native holds a connection for a little longer."""
    global _idle_at
    _idle_at = time.monotonic() + IDLE_SECONDS


def _outwait_connections() -> None:
    """Wait before a fork until hdfs-native's process-wide connections expire. A child that used one would hang."""
    if (left := _idle_at - time.monotonic()) > 0:
        time.sleep(left)


def _connect(authority: str) -> Any:
    make = library().Client
    if not authority:
        return make()
    if authority.rpartition(":")[2].isdecimal():
        return make(f"hdfs://{authority}", {"dfs.client.failover.max.attempts": "1"})  # retries.py has the policy
    try:
        return make(f"hdfs://{authority}")
    except RuntimeError as error:
        if "No NameNode hosts" not in str(error):
            raise
    return _connect(f"{authority}:{DEFAULT_PORT}")  # not a nameservice, so a host


def _abandon_clients() -> None:
    """Forget the clients without freeing them.

    Freeing a client waits for its threads, which may be stuck, and which a forked child lacks.
    """
    for abandoned in list(_clients.values()):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(abandoned))
    _clients.clear()


os.register_at_fork(before=_outwait_connections, after_in_child=_abandon_clients)
