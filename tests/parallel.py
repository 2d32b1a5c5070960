"""A pytest plugin that decides which tests may run side by side. docs/development.md has the rules.

xdist's groups and the order of the tests keep the workers busy. Two file locks keep conflicting tests apart.
"""

import fcntl
import functools
import os
from pathlib import Path

import pytest

# Workers need only agree on two paths that exist. Neither is written to.
CLUSTER_LOCK, MACHINE_LOCK = Path(__file__), Path(__file__).parent


def marked(item, *markers):
    return item is not None and all(item.get_closest_marker(marker) for marker in markers)


def turn_and_group(item):
    """Return when the test starts, and the name of the group whose tests one worker runs in a row, if any."""
    if marked(item, "disruptive"):
        return int(marked(item, "ray")), "disruptive"
    if not marked(item, "cluster"):
        return 2, item.nodeid.partition("::")[0]  # a file's tests share its fixtures
    return (3, "ray") if marked(item, "ray") else (4, None)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: turn_and_group(item)[0])
        for item in items:
            if group := turn_and_group(item)[1]:
                item.add_marker(pytest.mark.xdist_group(group))


@functools.cache
def descriptor_of(path):
    return os.open(path, os.O_RDONLY)


def lock(path, mode):
    fcntl.flock(descriptor_of(path), mode)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    """Wait for the test's locks before its timeout starts."""
    if not hasattr(item.config, "workerinput"):
        return (yield)
    if not marked(item, "cluster"):
        lock(MACHINE_LOCK, fcntl.LOCK_SH)
    else:
        lock(CLUSTER_LOCK, fcntl.LOCK_EX if marked(item, "disruptive") else fcntl.LOCK_SH)
    if marked(item, "disruptive", "ray"):  # a raylet gives up if busy tests starve its start of CPU
        lock(MACHINE_LOCK, fcntl.LOCK_EX)
    try:
        return (yield)
    finally:
        lock(MACHINE_LOCK, fcntl.LOCK_UN)
        # Shared locks overtake an exclusive one, so the disruptive tests keep theirs until the last has ended.
        if not (marked(item, "disruptive") and marked(nextitem, "disruptive")):
            lock(CLUSTER_LOCK, fcntl.LOCK_UN)
