"""The names of checkpoints' folders."""

from __future__ import annotations

import re

from trainyard_checkpoint.storage import Location

FOLDER = "checkpoints"
NAME = re.compile(r"step-(?P<step>\d+)-claim-(?P<number>\d+)-save-(?P<save>\d+)")


def checkpoint_name(step: int, number: int, save: int) -> str:
    """Return a checkpoint's folder name. No name is used twice, so a late upload overwrites nothing."""
    return f"step-{step:08d}-claim-{number}-save-{save}"


def step_of(name: str) -> int | None:
    """Return the step in a checkpoint's name, or None if the name is not a checkpoint's."""
    return int(match["step"]) if (match := NAME.fullmatch(name)) else None


def order_of(name: str) -> tuple[int, int]:
    """Return the fencing number and the save's number in a checkpoint's name."""
    return (int(match["number"]), int(match["save"])) if (match := NAME.fullmatch(name)) else (0, 0)


def stored(folder: Location) -> dict[str, tuple[int, int]]:
    """Return the fencing number and the save's number of every checkpoint in the folder, committed or not."""
    return {name: order_of(name) for name in folder.names() if NAME.fullmatch(name)}
