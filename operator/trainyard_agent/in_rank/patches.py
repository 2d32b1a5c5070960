"""Installs the agent's patches in a training process. Each takes effect only if the program imports its module."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
from types import ModuleType
from typing import Any

from trainyard_agent import reporting
from trainyard_agent.in_rank import automatic, breakpoints, build_locks, group_check, import_hooks, time_use


def install(launched: bool = False) -> None:
    """A Python that a command has `launched` counts as a rank only once it joins a process group."""
    import_hooks.on_import("torch.distributed.distributed_c10d", functools.partial(_watch_joining, launched))
    import_hooks.on_import(build_locks.MODULE, build_locks.record)
    import_hooks.on_import(group_check.MODULE, group_check.watch)
    import_hooks.on_import("trainyard_checkpoint", lambda _: reporting.report_checkpointer())
    automatic.install()
    breakpoints.install()
    if "TRAINYARD_DRILL" in os.environ:
        import_hooks.on_import("torch.optim.optimizer", _watch_optimizers)


def _watch_joining(launched: bool, module: ModuleType) -> None:
    update = getattr(module, "_update_default_pg", None)
    if update is None:  # with a torch that is built otherwise, only ranks that report can show their stacks
        return

    @functools.wraps(update)
    def update_and_note(group: Any) -> None:
        update(group)
        if hasattr(group, "rank"):
            if launched:
                reporting.register_launched_rank(group.rank())
            with contextlib.suppress(Exception):  # with a torch that is built otherwise, no straggler is found
                time_use.start(group, str(module.get_backend(group)))

    vars(module)["_update_default_pg"] = update_and_note


def _watch_optimizers(module: ModuleType) -> None:
    """Let a drill follow a program that has no Checkpointer. Its code needs torch, which is still being imported."""

    def hook(name: str) -> Any:
        return lambda optimizer, *_: getattr(importlib.import_module("trainyard_checkpoint.drill").plain, name)(
            optimizer
        )

    module.register_optimizer_step_pre_hook(hook("before"))
    module.register_optimizer_step_post_hook(hook("after"))
