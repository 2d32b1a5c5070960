"""The program of a warm cluster's rank. It runs one call after another, in its main thread."""

from __future__ import annotations

import contextlib
import functools
import importlib
import linecache
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from types import ModuleType, TracebackType
from typing import IO, Any

from trainyard_agent import messages, reporting
from trainyard_agent.in_rank import breakpoints
from trainyard_agent.in_rank.calls import objects, own_modules, process_group
from trainyard_agent.messages import Message

STOPPED = 128 + signal.SIGTERM
"""The exit code of a rank that was asked to stop, and has saved what it had to."""
EXIT_SECONDS = 10
MAX_TRACEBACK = 64 * 1024


class Signals:
    """Between calls, SIGINT is ignored and SIGTERM ends the rank cleanly. In a call, both act as in any program."""

    def __init__(self) -> None:
        self._on_term: Any = signal.SIG_DFL
        self._between_calls()

    @contextlib.contextmanager
    def of_a_call(self, cancelled: str) -> Iterator[None]:
        """`cancelled` names a file that the agent makes before it signals, so that an early signal is not missed."""
        try:
            signal.signal(signal.SIGTERM, self._on_term if objects.count() else signal.SIG_DFL)  # as a Checkpointer's
            signal.signal(signal.SIGINT, signal.default_int_handler)
            if os.path.exists(cancelled):
                raise KeyboardInterrupt
            yield
        finally:
            self._on_term = self._between_calls() or signal.SIG_DFL

    def _between_calls(self) -> Any:
        signal.signal(signal.SIGINT, lambda *_: None)
        return signal.signal(signal.SIGTERM, lambda *_: os._exit(STOPPED))


@functools.cache
def _cloudpickle(tools: str) -> ModuleType:
    """Import the client's copy. The image may have none, and a pickle needs the version that made it."""
    sys.path.insert(0, tools)
    try:
        return importlib.import_module("cloudpickle")
    finally:
        sys.path.remove(tools)


class _Limited:
    """A file that refuses to grow beyond the limit on a value's size."""

    def __init__(self, file: IO[bytes], limit: int) -> None:
        self._file, self._limit = file, limit

    def write(self, data: bytes) -> int:
        if self._file.tell() + memoryview(data).nbytes > self._limit:
            raise ValueError(f"the result is above the limit of {self._limit >> 30} GiB. Write it to S3 or a volume")
        return self._file.write(data)


def _store(value: object, call: Message) -> None:
    with open(call["result"], "wb") as file:
        _cloudpickle(call["tools"]).dump(value, _Limited(file, call["limit"]))


def _run(call: Message) -> None:
    _cloudpickle(call["tools"])
    os.environ.update(call["variables"])
    reporting.report_call()
    process_group.begin_call(call["id"])
    own_modules.refresh(call["code"], call["paths"])
    objects.release(call["release"])
    with open(call["arguments"], "rb") as file:
        function, arguments, named = pickle.load(file)
        for name, lines in pickle.load(file).items():  # so that tracebacks and pdb can show a notebook's cells
            linecache.cache[name] = 0, None, lines, name
    value = function(*arguments, **named)
    if call["keep"]:
        objects.keep(call["keep"], value)
    elif call["result"]:
        try:
            _store(value, call)
        except (TypeError, pickle.PicklingError) as error:
            advice = "Return plain values, or keep this one on the cluster with create()"
            raise TypeError(f"{call['name']} ran, but its result cannot be sent back: {error}. {advice}") from None


def _own_part(trace: TracebackType | None) -> TracebackType | None:
    while trace and trace.tb_frame.f_globals is globals():
        trace = trace.tb_next
    return trace


def _describe(error: BaseException, call: Message) -> Message:
    """Return the outcome of a call that has raised, and store the exception if it can be pickled."""
    text = "".join(traceback.format_exception(type(error), error, _own_part(error.__traceback__)))
    line = "".join(traceback.format_exception_only(type(error), error)).strip()
    if isinstance(error, KeyboardInterrupt):
        return {"state": "cancelled", "traceback": text[-MAX_TRACEBACK:], "line": line}
    with contextlib.suppress(Exception):  # the client then has the text alone
        _store(error, dict(call, result=call["exception"]))
    return {"state": "raised", "traceback": text[-MAX_TRACEBACK:], "line": line[:MAX_TRACEBACK]}


def answer(call: Message, signals: Signals) -> Message:
    outcome: Message = {"state": "returned"}
    try:
        with signals.of_a_call(call["cancelled"]):
            _run(call)
    except BaseException as error:
        if isinstance(error, SystemExit) and error.code == STOPPED:
            raise
        outcome = _describe(error, call)
    breakpoints.reset()
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    return dict(outcome, id=call["id"], objects=objects.count(), joined=process_group.is_joined())


def main() -> None:
    signals, rank = Signals(), int(os.environ.get("RANK", 0) if "LOCAL_RANK" in os.environ else 0)
    attempt, outcome, process = int(os.environ["TRAINYARD_ATTEMPT"]), None, os.getpid()
    process_group.install()
    agent: Any = messages.connect(os.environ.pop(messages.FOLDER_VARIABLE)).makefile("rwb")
    while call := messages.ask(agent, "take", rank=rank, attempt=attempt, outcome=outcome).get("call"):
        outcome = answer(call, signals)
        if os.getpid() != process:  # a child that the call has forked
            os._exit(0)
    deadline = threading.Timer(EXIT_SECONDS, os._exit, [0])  # a thread that a call has left must not keep the pod
    deadline.daemon = True
    deadline.start()


if __name__ == "__main__":
    main()
