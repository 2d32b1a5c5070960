"""Takes the status lines of remote processes out of the log, checks them, and merges them."""

import json
import re
from collections.abc import Iterable
from typing import Any

from trainyard_agent.in_rank import status_lines
from trainyard_agent.progress import status_fields

STATUS = re.compile(rf"{status_lines.START}([^{status_lines.END}\s]*){status_lines.END}?")
WORKER_PREFIX = re.compile(r"(?:\x1b\[[\d;]+m)?\([^\x1b]{0,300}?pid=\d+(?:, ip=[^)\s]{0,64})?\)(?:\x1b\[0m)? ")


def take_out(line: str) -> tuple[str, list[str]]:
    """Return a line without its statuses, and those statuses. One may stand in the middle of another process's line."""
    if status_lines.START not in line:
        return line, []
    *pieces, rest = STATUS.split(line)
    kept = "".join(_without_last_prefix(text) for text in pieces[::2])
    if rest == "\n" and not WORKER_PREFIX.match(kept):  # the line goes on after the status; a worker's is cut by Ray
        rest = ""
    return kept + rest, pieces[1::2]


def _without_last_prefix(text: str) -> str:
    last = [*WORKER_PREFIX.finditer(text)][-1:]
    return text[: last[0].start()] if last and last[0].end() == len(text) else text


def parse(status: str) -> dict[str, Any]:
    """Return the valid fields of a status line."""
    try:
        fields = json.loads(status)
    except (ValueError, RecursionError):
        return {}
    return status_fields.valid_fields(fields, status_fields.REMOTE) if isinstance(fields, dict) else {}


class NewestValues:
    """Picks each field's newest value by the writers' clocks, since a worker's lines arrive after the driver's."""

    def __init__(self) -> None:
        self._times: dict[tuple[str, ...], float] = {}

    def __contains__(self, name: str) -> bool:
        return (name,) in self._times

    def changes(self, statuses: Iterable[str]) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        for fields in map(parse, statuses):
            if (at := fields.pop("at", None)) is None:
                continue
            for name, value in fields.items():
                if name in status_lines.TABLES:
                    changes.setdefault(name, {}).update({k: v for k, v in value.items() if self._advance(at, name, k)})
                elif self._advance(at, name):
                    changes[name] = value
        return changes

    def _advance(self, at: float, *key: str) -> bool:
        self._times[key] = max(at, self._times.get(key, at))
        return self._times[key] == at
