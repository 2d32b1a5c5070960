"""Checks the fields of a process's status.

The operator refuses a whole report for one invalid value, and would then take the node for lost.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trainyard_agent.reporting import MAX_METRICS, MAX_NAME, MAX_TEXT, MAX_WARNING, MAX_WARNINGS

MAX_NUMBER = 2**53

Check = Callable[[Any], bool]


def _number(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < MAX_NUMBER


def is_count(value: Any) -> bool:
    return type(value) is int and _number(value)


def _text(limit: int) -> Check:
    return lambda value: isinstance(value, str) and len(value) <= limit


def _optional(check: Check) -> Check:
    return lambda value: value is None or check(value)


def _record(**checks: Check) -> Check:
    return lambda value: (
        isinstance(value, dict) and value.keys() == checks.keys() and all(checks[key](value[key]) for key in checks)
    )


def _table(size: int, check: Check) -> Check:
    return lambda value: (
        isinstance(value, dict) and len(value) <= size and all(len(k) <= MAX_NAME and check(value[k]) for k in value)
    )


_step = _optional(lambda value: type(value) is int)  # a step out of range must not cost the checkpoint
_error = _record(reason=_text(MAX_TEXT), message=_text(MAX_TEXT), retry=lambda value: isinstance(value, bool))
REMOTE: dict[str, Check] = {
    "at": _number,
    "step": is_count,
    "totalSteps": is_count,
    "samplesPerSecond": _number,
    "metrics": _table(MAX_METRICS, _text(MAX_NAME)),
    "warnings": _table(MAX_WARNINGS, _text(MAX_WARNING)),
    "checkpoint": _record(uri=_text(MAX_TEXT), step=_step),
    "resumed": _record(uri=_text(MAX_TEXT), step=_step, job=_optional(_text(MAX_NAME))),
    "output": _text(MAX_TEXT),
    "failure": _error,
    "lastError": _error,
    "busy": is_count,
    "movedAt": _number,
    "raisedAt": _number,
}
"""The fields that are accepted from a process on an external Ray cluster."""
LOCAL: dict[str, Check] = dict(
    REMOTE,
    rank=is_count,
    etaSeconds=is_count,
    firstAt=_number,
    firstStep=is_count,
    steppedAt=_number,
    kept=lambda paths: isinstance(paths, list) and all(_text(MAX_TEXT)(path) and "\0" not in path for path in paths),
    snapshot=_record(step=_optional(is_count)),
    batchShares=is_count,
    paused=_text(MAX_TEXT),
    saves=lambda value: value is True,
)


def valid_fields(status: dict[str, Any], checks: dict[str, Check]) -> dict[str, Any]:
    return {name: value for name, value in status.items() if name in checks and checks[name](value)}
