"""Lets every call set up its process group as a script would, though its process has run other calls before."""

from __future__ import annotations

import functools
import sys
from types import ModuleType
from typing import Any

from trainyard_agent.in_rank import import_hooks, rendezvous


class _State:
    call = ""
    groups = 0
    """How many rendezvous the present call has begun."""
    inherited = False
    """Whether an earlier call has left a process group, which the present one has not asked for yet."""


def install() -> None:
    import_hooks.on_import(rendezvous.MODULE, _keep_stores)
    import_hooks.on_import("torch.distributed", _join_once)


def begin_call(call: str) -> None:
    _State.call, _State.groups, _State.inherited = call, 0, is_joined()


def is_joined() -> bool:
    distributed = sys.modules.get("torch.distributed")
    return bool(distributed and distributed.is_available() and distributed.is_initialized())


def _join_once(distributed: ModuleType) -> None:
    """Make init_process_group take over an earlier call's group, which an object may still train in."""
    if not (join := getattr(distributed, "init_process_group", None)):
        return

    @functools.wraps(join)
    def join_unless_joined(backend: Any = None, *arguments: Any, **options: Any) -> None:
        inherited, _State.inherited = _State.inherited and is_joined(), False
        if inherited and backend in (None, distributed.get_backend()):
            return
        if inherited:
            distributed.destroy_process_group()
        join(backend, *arguments, **options)

    vars(distributed)["init_process_group"] = join_unless_joined


def _keep_stores(module: ModuleType) -> None:
    """Keep rank 0's store, and give each rendezvous keys of its own. A new store would race the old for its port."""
    if not (create := getattr(module, "_create_c10d_store", None)):
        return
    stores: dict[tuple[Any, ...], Any] = {}

    @functools.wraps(create)
    def create_once(*arguments: Any, **options: Any) -> Any:
        if (place := arguments[:4]) not in stores:
            stores[place] = create(*arguments, **options)
        _State.groups += 1
        return sys.modules["torch.distributed"].PrefixStore(f"{_State.call}/{_State.groups}", stores[place])

    vars(module)["_create_c10d_store"] = create_once
