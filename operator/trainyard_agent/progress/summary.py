"""Combines the statuses of one attempt's processes into the progress that the agent reports."""

from __future__ import annotations

import collections
import contextlib
import math
import os
import re
from collections.abc import Iterable
from typing import Any

from trainyard_agent import processes
from trainyard_agent.in_rank import status_file
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.progress import status_fields
from trainyard_agent.reporting import MAX_METRICS

ETA_WINDOW_SECONDS = 60
MAX_BREAKPOINTS, MAX_PLACE = 256, 120
MAX_REPORTED_WARNINGS = 16
STATUS_FILE = re.compile(r"([0-9]+)\.note")


class Progress:
    def __init__(self, folder: str, redactor: Redactor, newest_wins: bool = False) -> None:
        self._folder, self._redactor, self._newest_wins = folder, redactor, newest_wins
        self._recent_steps: collections.deque[tuple[float, int]] = collections.deque()
        self.statuses: dict[int, dict[str, Any]] = {}
        """Each process's status, by its id."""
        self._exited: set[int] = set()
        self._total_steps = int(os.environ.get("TRAINYARD_TOTAL_STEPS") or 0)

    def refresh(self) -> None:
        with contextlib.suppress(OSError):  # the program may have removed the folder
            for name in filter(None, map(STATUS_FILE.fullmatch, os.listdir(self._folder))):
                if status := status_file.read(os.path.join(self._folder, name[0])):
                    self.take(int(name[1]), status)

    def take(self, pid: int, status: dict[str, Any]) -> None:
        self.statuses[pid] = {
            "rank": 0,
            "metrics": {},
            "warnings": {},
            **status_fields.valid_fields(status, status_fields.LOCAL),
        }

    @property
    def kept_paths(self) -> list[str]:
        """The paths that the processes have named as artifacts."""
        return [path for status in self.statuses.values() for path in status.get("kept", ())]

    @property
    def has_stepped(self) -> bool:
        return any("firstStep" in status or status.get("snapshot", {}).get("step") for status in self.statuses.values())

    @property
    def breakpoints(self) -> list[dict[str, Any]]:
        """The processes that wait for a debugger or have one, the lowest rank first."""
        found = [
            {"rank": status["rank"], "place": self._redactor.text(status["paused"][:MAX_PLACE]), "pid": pid}
            for pid, status in list(self.statuses.items())
            if "paused" in status and processes.stat(pid)
        ]
        return sorted(found, key=lambda entry: entry["rank"])[:MAX_BREAKPOINTS]

    def notice_exits(self) -> None:
        """Record which processes have finished, so that running ones take precedence. Call this until a failure."""
        self._exited.update(pid for pid in self.statuses.keys() - self._exited if pid and not processes.stat(pid))

    def _by_rank(self) -> list[dict[str, Any]]:
        """Return the statuses in rising precedence, so that the last one gives the reported step.

        The last is of the lowest rank that runs or, once all have exited, of the rank that came furthest. A command may
        run several programs in turn, and then only each rank's latest program counts.
        """
        newest = {status["rank"]: pid for pid, status in sorted(self.statuses.items(), key=_stepped_last)}

        def precedence(item: tuple[int, dict[str, Any]]) -> tuple[bool, bool, int, int]:
            pid, status = item
            reached = status.get("step", 0) if pid in self._exited and newest[status["rank"]] == pid else -1
            return status["rank"] != status_file.NO_RANK, pid not in self._exited, reached, -status["rank"]

        return [status for _, status in sorted(self.statuses.items(), key=precedence)]

    def failure_named_by(self, pid: int | None, last_words: str = "") -> dict[str, Any] | None:
        """Return the failure that a process has reported, or that any has if `pid` is None.

        A JobError that was created and not reported counts only if `last_words` show that the process ended on it.
        """
        for status in (status for key, status in self.statuses.items() if pid in (key, None)):
            if error := status.get("failure") or status.get("lastError"):
                message = self._redactor.text(error["message"])
                if "failure" in status or "JobError: " + message.partition("\n")[0][:40] in last_words:
                    return dict(error, message=message)
        return None

    def for_report(self) -> dict[str, Any]:
        """Return the report's fields. The lowest running rank wins; on Ray, where ranks come and go, the newest."""
        ordered = sorted(self.statuses.values(), key=_time_of) if self._newest_wins else self._by_rank()
        merged, clean = _merged(ordered), self._redactor.text
        warnings = _merged(status["warnings"] for status in ordered)
        report: dict[str, Any] = {
            "warnings": {reason: clean(warnings[reason]) for reason in list(warnings)[:MAX_REPORTED_WARNINGS]},
            "saves": "saves" in merged,
            **{key: merged[key] for key in {"snapshot", "batchShares"} & merged.keys()},
        }
        if progress := self._progress(ordered):
            report["progress"] = progress
        for key in {"checkpoint", "resumed"} & merged.keys():
            saved = merged[key]
            step = saved["step"] if status_fields.is_count(saved["step"]) else None
            report[key] = dict(saved, uri=self._redactor.uri(saved["uri"]), step=step)
        if "output" in merged:
            report["output"] = clean(merged["output"])
        return report

    def _progress(self, ordered: list[dict[str, Any]]) -> dict[str, Any] | None:
        """Return the report's field `progress`, or None if no process has reported a number or a metric."""
        merged, metrics = _merged(ordered), _merged(status["metrics"] for status in ordered)
        progress = {key: merged[key] for key in merged.keys() & {"step", "totalSteps", "samplesPerSecond"}}
        if not (progress or metrics):
            return None
        if "step" in progress and self._total_steps:
            progress.setdefault("totalSteps", self._total_steps)
        clean, eta = self._redactor.text, self._eta(progress.get("step"), progress.get("totalSteps"))
        progress["metrics"] = {clean(name): clean(metrics[name]) for name in list(metrics)[:MAX_METRICS]}
        progress["etaSeconds"] = merged.get("etaSeconds") if eta is None else eta
        if first_steps := [status["firstStep"] for status in ordered if "firstStep" in status]:
            progress["firstStep"] = min(first_steps)
        stepping = {pid for pid, status in self.statuses.items() if "step" in status}
        if stepping and stepping <= self._exited:
            progress["exited"] = True
        if self._newest_wins:
            progress["at"] = max(_time_of(status) for status in ordered if "step" in status or not progress.get("step"))
        return progress

    def _eta(self, step: int | None, total: int | None) -> int | None:
        """Note the step, and return the seconds that are left at the pace of the last ETA_WINDOW_SECONDS."""
        recent_steps = self._recent_steps
        if step is None or total is None:
            return None
        if recent_steps and step < recent_steps[-1][1]:
            recent_steps.clear()
        if not recent_steps or step != recent_steps[-1][1]:
            recent_steps.append((max(status.get("movedAt", 0) for status in self.statuses.values()), step))
        while len(recent_steps) > 2 and recent_steps[1][0] < recent_steps[-1][0] - ETA_WINDOW_SECONDS:
            recent_steps.popleft()
        (then, first), (now, last) = recent_steps[0], recent_steps[-1]
        return min(math.ceil(max(0, total - step) * abs(now - then) / (last - first)), 10**9) if last > first else None


def _merged(tables: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Return the entries of all the tables. Where two have a key, the later one wins."""
    return {key: value for table in tables for key, value in table.items()}


def _stepped_last(item: tuple[int, dict[str, Any]]) -> tuple[bool, float]:
    return "step" in item[1], _time_of(item[1])


def _time_of(status: dict[str, Any]) -> float:
    """Return when the status's step was set, or else when it was written. A later metric is no news of the step."""
    at: float = status.get("steppedAt", status.get("at", 0))
    return at
