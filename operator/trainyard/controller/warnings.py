"""Raises each warning once in an attempt."""

from collections.abc import Mapping

from trainyard.api.status import Status
from trainyard.controller.group import group_of, with_group
from trainyard.controller.plan import Decision, Event

MAX_WARNINGS = 32


def warn(status: Status, warnings: Mapping[str, str]) -> Decision:
    """Return an Event for each of these reasons and messages that the attempt has not raised yet."""
    warned = group_of(status).warned
    new = [reason for reason in warnings if reason not in warned][: MAX_WARNINGS - len(warned)]
    events = tuple(Event(reason, warnings[reason], warning=True) for reason in new)
    return Decision(with_group(status, warned=warned + new), events)
