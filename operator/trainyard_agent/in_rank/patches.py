"""Installs the agent's patches in a training process. Each takes effect only if the program imports its module."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

from trainyard_agent import reporting
from trainyard_agent.in_rank import automatic, build_locks, group_check, import_hooks


def install() -> None:
    import_hooks.on_import(build_locks.MODULE, build_locks.record)
    import_hooks.on_import(group_check.MODULE, group_check.watch)
    import_hooks.on_import("trainyard_checkpoint", lambda _: reporting.report_checkpointer())
    automatic.install()


def install_under_command() -> None:
    """Install the patches in a Python that a command started. It counts as a rank once it joins a process group."""
    install()
    import_hooks.on_import("torch.distributed.distributed_c10d", _register_on_joining)


def _register_on_joining(module: ModuleType) -> None:
    update = getattr(module, "_update_default_pg", None)
    if update is None:  # with a torch that is built otherwise, only ranks that report can show their stacks
        return

    @functools.wraps(update)
    def update_and_register(group: Any) -> None:
        update(group)
        if hasattr(group, "rank"):
            reporting.register_launched_rank(group.rank())

    vars(module)["_update_default_pg"] = update_and_register
