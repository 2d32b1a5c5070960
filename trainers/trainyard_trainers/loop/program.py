"""A trainer as a process: from its command line to its exit code."""

import os
import sys
from collections.abc import Callable
from typing import NoReturn

from trainyard_agent import JobError, report_failure
from trainyard_trainers.loop.command_line import P, parse
from trainyard_trainers.loop.group import Group, join


def run(model: type[P], train: Callable[[P, Group], object]) -> NoReturn:
    conclude(lambda: train(parse(model), join()))


def conclude(work: Callable[[], object]) -> NoReturn:
    """Do the work and exit the process. A JobError becomes one line in the log and exit code 1."""
    try:
        work()
    except JobError as error:
        report_failure(error)
        sys.stderr.write(f"{error.reason}: {' '.join(error.message.split())}\n")
        _exit(1)
    except SystemExit as ending:  # after --help, or the save on SIGTERM
        if not isinstance(ending.code, int):
            raise
        _exit(ending.code)
    _exit(0)


def _exit(code: int) -> NoReturn:
    """Exit with no teardown, because unloading torch is slow and closing a group can wait for ranks that are gone."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
