"""Measures how long this pod's ranks take for a step, and how long they have stood still."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from trainyard_agent import processes

MOVING = {"firstAt", "firstStep", "movedAt", "step"}


def step_timing(statuses: Mapping[int, dict[str, Any]], started_at: float, now: float) -> dict[str, Any]:
    """Return the report's field `pace`. All times are on the monotonic clock, which the ranks share with the agent."""
    quiet = max(0, now - max([started_at, *(status.get("movedAt", 0) for status in statuses.values())]))
    measured = {"quietSeconds": round(quiet, 1)}
    if quiet >= 1:
        states = {pid: found.state for pid in statuses if (found := processes.stat(pid))}
        measured.update(busy=any(statuses[pid].get("busy") for pid in states), frozen="T" in states.values())
    lead = min(
        (status for status in statuses.values() if status.keys() >= MOVING),
        key=lambda status: status["rank"],
        default=None,
    )
    if lead:
        measured["firstStepSeconds"] = max(0, lead["firstAt"] - started_at)
        if (steps := lead["step"] - lead["firstStep"]) > 0:
            measured["secondsPerStep"] = max(0, lead["movedAt"] - lead["firstAt"]) / steps
    return measured
