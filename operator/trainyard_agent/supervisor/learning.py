"""Decides when a cold attempt's imports are known well enough for a warm parent to repeat them."""

from __future__ import annotations

import contextlib
import json
import os
import time
from pathlib import Path
from typing import Any

from trainyard_agent.in_rank import import_notes

RESTING_SECONDS, RESTING_UNSTEPPED_SECONDS = 5, 20
"""For how long the program must have imported nothing heavy, if it has taken a step and if it has reported none."""
MAX_LESSONS = 3
"""How often a longer list of imports replaces the warm parent."""
WARMING_FILE = "warming"
"""While this file is among the ranks' statuses, a drill puts off its kill."""


class Learning:
    """Follows the notes of one cold attempt."""

    def __init__(self, folder: str) -> None:
        self._notes, self._warming = Path(folder, import_notes.FILE), Path(folder, WARMING_FILE)
        self._size, self._grew_at = 0, time.monotonic()
        self._taught_size: int | None = None
        self._lessons = 0
        self._warming.touch()

    def lesson(self, has_stepped: bool, over: bool = False) -> list[dict[str, Any]] | None:
        """Return the notes if they are new and have stopped growing, and otherwise None. Call this in every pass."""
        with contextlib.suppress(OSError, ValueError):  # the program may have removed the folder
            if (size := os.path.getsize(self._notes) if self._notes.exists() else 0) != self._size:
                self._size, self._grew_at = size, time.monotonic()
            rested = time.monotonic() > self._grew_at + (RESTING_SECONDS if has_stepped else RESTING_UNSTEPPED_SECONDS)
            if (rested or over) and size != self._taught_size and self._lessons < MAX_LESSONS:
                self._taught_size, self._lessons = size, self._lessons + 1
                return [json.loads(line) for line in self._notes.read_text().splitlines()] if size else []
        return None

    def note_settled(self) -> None:
        """Note that the last lesson has been followed, as far as it can be."""
        if self._taught_size is not None:
            self._warming.unlink(missing_ok=True)
