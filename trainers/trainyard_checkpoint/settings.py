"""The settings of a job's `checkpoint` field, which reach the program as environment variables."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from trainyard_agent import JobError
from trainyard_checkpoint.storage.errors import INVALID_PARAMETERS

PREFIX = "TRAINYARD_CHECKPOINT_"
DEFAULT_SECONDS = 300


@dataclass(frozen=True)
class Settings:
    """Where to save, how often, how many checkpoints to keep, and whose checkpoints to resume."""

    uri: str | None = None
    every_steps: int | None = None
    every_seconds: float | None = None
    keep: int = 3
    resume: str = "Matching"
    memory: bool = True
    """Whether to keep snapshots in memory, where the job allows them."""

    def __post_init__(self) -> None:
        for name in ("every_steps", "every_seconds", "keep"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise JobError(INVALID_PARAMETERS, f"the checkpoint setting {name} is {value}. Make it more than 0")
        if self.resume not in ("Matching", "Any"):
            raise JobError(INVALID_PARAMETERS, f"the checkpoint setting resume is {self.resume}. Use Matching or Any")

    @classmethod
    def from_environment(cls) -> Settings:
        given: dict[str, Any] = {}
        for name, kind in {"uri": str, "every_steps": int, "every_seconds": float, "keep": int, "resume": str}.items():
            if text := os.environ.get(PREFIX + name.upper()):
                try:
                    given[name] = kind(text)
                except ValueError:
                    raise JobError(INVALID_PARAMETERS, f"{PREFIX}{name.upper()} is {text!r}. Use a number") from None
        return cls(**given)

    @property
    def seconds(self) -> float:
        """The time from one checkpoint to the next."""
        return self.every_seconds or (float("inf") if self.every_steps else DEFAULT_SECONDS)
