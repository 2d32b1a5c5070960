"""Keeps the modules of the job's folder as new as their files, while libraries stay imported."""

from __future__ import annotations

import importlib
import linecache
import os
import pkgutil
import sys
from types import ModuleType

_FOLDER = os.path.join(os.getcwd(), "")


class _State:
    version: str | None = None
    """Names the Python files that the imported modules came from."""
    forgotten: frozenset[str] = frozenset()


def refresh(version: str, paths: list[str]) -> None:
    """Forget all of the folder's modules if any has changed, since one may hold on to names from another.

    `paths` are those parts of the client's sys.path that lie in the folder.
    """
    sys.path += [folder for path in paths if (folder := os.path.normpath(_FOLDER + path)) not in sys.path]
    if _State.version not in (None, version):
        names = [name for name, module in list(sys.modules.items()) if _is_own(name, module)]
        _State.forgotten |= set(names)
        for name in names:
            del sys.modules[name]
        importlib.invalidate_caches()
        linecache.checkcache()
        if (ray := sys.modules.get("ray")) and ray.is_initialized():
            ray.shutdown()  # Ray's workers keep their modules as long as their job lasts
    _State.version = version


def upgrade(instance: object) -> None:
    """Give an object the latest version of its class, if that comes from the folder. The object keeps its state."""
    old = type(instance)
    if old.__module__ in _State.forgotten and "<locals>" not in old.__qualname__:
        instance.__class__ = pkgutil.resolve_name(f"{old.__module__}:{old.__qualname__}")


def _is_own(name: str, module: ModuleType) -> bool:
    """Return whether a module is Python source in the folder. A local job's folder may hold installed packages too."""
    if name.startswith(("__main__", "trainyard")) or not isinstance(module, ModuleType):
        return False
    spec = object.__getattribute__(module, "__dict__").get("__spec__")  # a lazy module would load at any other access
    if not (path := getattr(spec, "origin", None)):
        return False
    library = "-packages/" in path or path.startswith(os.path.dirname(os.__file__))
    return bool(path.startswith(_FOLDER) and path.endswith(".py") and not library)
