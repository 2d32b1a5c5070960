"""The objects that this rank keeps between calls. A client's pickles name `look_up`, so it must keep its place."""

from __future__ import annotations

import gc
from typing import Any

from trainyard_agent.in_rank.calls import own_modules

_objects: dict[str, Any] = {}


def keep(key: str, value: object) -> None:
    _objects[key] = value


def look_up(key: str, attribute: str | None = None) -> Any:
    """Return an object or one of its attributes, as the latest code defines it."""
    own_modules.upgrade(found := _objects[key])
    return found if attribute is None else getattr(found, attribute)


def release(keys: list[str]) -> None:
    for key in keys:
        _objects.pop(key, None)
    if keys:
        gc.collect()  # a model is full of cycles, and holds GPU memory


def count() -> int:
    return len(_objects)
