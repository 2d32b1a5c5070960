"""Patches Ray Train in the driver, so that it suits the job's cluster.

A job's own cluster has a known largest size, and may have no dashboard. Train would wait without end for workers
that do not fit, and Ray Data for a CPU that the workers hold. On any cluster, the status needs the whole of a worker's
traceback.
"""

from __future__ import annotations

import functools
import json
import math
import os
import sys
from types import ModuleType
from typing import Any

from trainyard_agent.in_rank import import_hooks, ray_storage
from trainyard_agent.reporting import JobError

SNIPPET_CHARACTERS = 12_000


def shortage(workers: int, each: dict[str, float], cluster: dict[str, float], streams: bool) -> str | None:
    for resource in ("GPU", "CPU"):
        wanted, there = workers * each.get(resource, 0), cluster[resource]
        held = f"{workers} Ray Train workers x {each.get(resource, 0):g} {resource} = {wanted:g}"
        if wanted > there:
            return f"{held}, but the job's workers have {there:g} in all. Lower num_workers, or raise nodes"
        if resource == "CPU" and streams and there - wanted < 1:
            return (
                f"{held}, of the job's {there:g}, which leaves Ray Data no CPU to read with. "
                "Raise resources.requests.cpu, or lower resources_per_worker"
            )
    return None


def misfit(workers: int, each: dict[str, float], groups: dict[str, dict[str, float]]) -> str | None:
    """Return why the workers do not fit the groups' nodes. A worker's CPUs and GPUs must all be on one node."""
    if not (needs := {name: each[name] for name in ("CPU", "GPU") if each.get(name)}):
        return None
    room = {
        name: int(group["nodes"]) * min(math.floor(group[kind] / count + 1e-9) for kind, count in needs.items())
        for name, group in groups.items()
    }
    if workers <= sum(room.values()):
        return None
    wanted = " and ".join(f"{count:g} {kind}" for kind, count in needs.items())
    offers = ", ".join(
        f"{name} ({group['nodes']:g} x {group['CPU']:g} CPU and {group['GPU']:g} GPU) for {room[name]}"
        for name, group in groups.items()
    )
    return (
        f"{workers} Ray Train workers need {wanted} each, but the groups have room as follows: {offers}. "
        "Lower num_workers or resources_per_worker, or raise a group's nodes, maxNodes or resources"
    )


def install() -> None:
    if "TRAINYARD_RAY_WORKERS" in os.environ:
        ray_storage.set_default()
        import_hooks.on_import("ray.train.v2.api.data_parallel_trainer", _wrap)


def _check(trainer: Any) -> str | None:
    try:
        scaling = trainer.scaling_config
        workers = min(scaling.num_workers) if isinstance(scaling.num_workers, tuple) else scaling.num_workers
        streams = any(type(data).__name__ == "Dataset" for data in (trainer.datasets or {}).values())
        cluster = {name: float(os.environ[f"TRAINYARD_RAY_{name}S"]) for name in ("CPU", "GPU")}
        each, groups = scaling._resources_per_worker_not_none, os.environ.get("TRAINYARD_RAY_GROUPS")
        problem = misfit(workers, each, json.loads(groups)) if groups else None
        return (problem or shortage(workers, each, cluster, streams)) if workers else None
    except (AttributeError, TypeError, KeyError):  # a Ray that is built otherwise merely waits as it always does
        return None


def _wrap(module: ModuleType) -> None:
    own_cluster = "TRAINYARD_RAY_CPUS" in os.environ
    if own_cluster:
        _wrap_fit(module.DataParallelTrainer)
    defaults = getattr(module.DataParallelTrainer, "_create_default_callbacks", None)
    if not defaults:
        return
    # With no dashboard to ask, all that the cleaner can do is to warn every second.
    dropped = "PlacementGroupCleanerCallback" if own_cluster and "TRAINYARD_RAY_DASHBOARD" not in os.environ else None

    def callbacks(trainer: Any) -> list[Any]:
        return [found for found in defaults(trainer) if type(found).__name__ != dropped] + _longer_snippets()

    module.DataParallelTrainer._create_default_callbacks = callbacks


def _longer_snippets() -> list[Any]:
    """Return a callback that makes Train's controller quote more of a worker's traceback than 1,000 characters.

    Train cuts out the middle, which often holds the exception. The class is local, so Ray sends its code along:
    the controller's process may be unable to import this package.
    """
    hooks_of_ray = sys.modules.get("ray.train.v2._internal.execution.callback")
    if not hooks_of_ray:
        return []

    class LongerSnippets(hooks_of_ray.ControllerCallback):  # type: ignore[name-defined, misc]
        def after_controller_start(self, *_: object, **__: object) -> None:
            if poll := sys.modules.get("ray.train.v2._internal.execution.worker_group.poll"):
                vars(poll)["ERR_CHAR_LIMIT"] = SNIPPET_CHARACTERS

    return [LongerSnippets()]


def _wrap_fit(trainer_class: Any) -> None:
    fit = trainer_class.fit

    @functools.wraps(fit)
    def fit_if_there_is_room(trainer: Any, *arguments: Any, **options: Any) -> Any:
        if problem := _check(trainer):
            raise JobError("NotEnoughResources", problem)
        return fit(trainer, *arguments, **options)

    trainer_class.fit = fit_if_there_is_room
