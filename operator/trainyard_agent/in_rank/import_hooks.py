"""Patches a library's module if and when the program imports it."""

from __future__ import annotations

import importlib.machinery
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

Change = Callable[[ModuleType], None]


def on_import(name: str, change: Change) -> None:
    """Patch the module now, or once it is imported. Several changes to one module are made in the order given."""
    if name in sys.modules:
        change(sys.modules[name])
    elif waiting := next((f for f in sys.meta_path if isinstance(f, _Finder) and f.name == name), None):
        waiting.changes.append(change)  # Python asks no further finder once one has found the module
    else:
        sys.meta_path.insert(0, _Finder(name, change))


class _Finder:
    def __init__(self, name: str, change: Change) -> None:
        self.name, self.changes = name, [change]

    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == self.name else None
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self.changes)
        return spec


class _Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, changes: list[Change]) -> None:
        super().__init__(name, path)
        self._changes = changes

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        for change in self._changes:
            change(module)
