"""Running a Ray trainer as the driver of the cluster that RAY_ADDRESS names, or of a cluster that it starts."""

import contextlib
import logging
import os
import signal
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

import ray
import torch

from trainyard_agent import JobError
from trainyard_checkpoint.saving.termination import EXIT_CODE
from trainyard_trainers.loop.command_line import P, parse
from trainyard_trainers.loop.group import Group
from trainyard_trainers.loop.program import conclude

DRIVER = Group(0, 1, torch.device("cpu"))
"""The driver as a group of one, for the shared code that prints and warns. This group cannot communicate."""
WORKER_LOST = "RayWorkerLost"

NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "nowhere"}
"""These turn off usage reports. With only the first variable, Ray still sends one."""
CLUSTER_FILE = "ray_bootstrap_config.yaml"
"""A head that does not find this file in its home asks the clouds' metadata addresses where it runs."""


def drive(model: type[P], train: Callable[[P], object]) -> NoReturn:
    conclude(lambda: train(parse(model)))


def starts_own_ray() -> bool:
    return os.environ.get("RAY_ADDRESS", "") in ("", "local")


@contextlib.contextmanager
def connected() -> Iterator[None]:
    """Keep Ray connected until the block ends. A task's JobError is raised without Ray's wrapping."""
    with contextlib.ExitStack() as stack:
        if starts_own_ray():
            _start(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="trainyard-home-"))))
        else:
            _connect()
        stack.callback(ray.shutdown)
        stack.enter_context(_ending_on_sigterm())
        try:
            yield
        except Exception as error:
            if known := job_error_in(error):
                raise JobError(known.reason, known.message, known.retry) from None
            raise


def job_error_in(error: BaseException | None) -> JobError | None:
    """Return the JobError inside one of Ray's errors, if there is one.

    Ray wraps what a task raises, at times in a class that also derives from the original's, so the type must match
    exactly.
    """
    while error is not None and type(error) is not JobError:
        error = getattr(error, "cause", None) or error.__cause__
    return error


def _connect() -> None:
    try:
        ray.init(logging_level=logging.WARNING)
    except ConnectionError as error:
        message = f"cannot join the Ray cluster that RAY_ADDRESS names: {error}"
        raise JobError("RayUnreachable", message, retry=True) from None


def _start(home: Path) -> None:
    """Start a local Ray whose home is a folder of links to the user's.

    Ray's processes then find the user's settings, and add no file to the real home.
    """
    real = Path.home()
    with contextlib.suppress(OSError):
        for entry in real.iterdir():
            if entry.name != CLUSTER_FILE:
                (home / entry.name).symlink_to(entry)
    (home / CLUSTER_FILE).write_text("{}\n")
    os.environ.update(NO_REPORTS, HOME=str(home))
    try:
        ray.init("local", include_dashboard=False, logging_level=logging.WARNING)
    finally:
        os.environ["HOME"] = str(real)


@contextlib.contextmanager
def _ending_on_sigterm() -> Iterator[None]:
    """Make SIGTERM end the block with exit code 143.

    Ray's own handler exits with 15, and ray.get replaces any handler's exit code with 1.
    """
    received = []

    def end(number: int, _: object) -> NoReturn:
        received.append(number)
        raise SystemExit(EXIT_CODE)

    signal.signal(signal.SIGTERM, end)
    try:
        yield
    finally:
        if received:
            raise SystemExit(EXIT_CODE)
