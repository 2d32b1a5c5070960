"""The guard that stops a test from disturbing the cluster while other tests use it."""

import pytest

shared = False
"""Whether the running test lacks the marker `disruptive`. The soak and the benchmarks never share."""


def disrupts(action):
    """Fail the running test, before the action is taken, unless the test has the cluster to itself."""
    if shared:
        pytest.fail(f"{action} would disturb other tests: mark this one with pytest.mark.disruptive")
