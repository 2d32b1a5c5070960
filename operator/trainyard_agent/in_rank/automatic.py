"""Under checkpoint.automatic, hands the loops of transformers and Lightning to the checkpoint package."""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from trainyard_agent import reporting
from trainyard_agent.in_rank import import_hooks

SWITCH_VARIABLE = "TRAINYARD_CHECKPOINT_AUTOMATIC"
FULL_NODES_VARIABLE = "TRAINYARD_FULL_NODES"
FRAMEWORKS = "trainyard_checkpoint.frameworks"


def install() -> None:
    if not os.environ.get(SWITCH_VARIABLE):
        return
    _wrap("transformers.trainer", "Trainer", {"train": _train})
    _wrap("transformers.modeling_utils", "PreTrainedModel", {"save_pretrained": _save})
    _wrap("peft.peft_model", "PeftModel", {"save_pretrained": _save})
    for package in ("lightning.pytorch", "pytorch_lightning"):
        _wrap(f"{package}.trainer.trainer", "Trainer", {"fit": _fit, "save_checkpoint": _save})
        if FULL_NODES_VARIABLE in os.environ:
            _wrap(f"{package}.trainer.trainer", "Trainer", {"__init__": _at_this_size})


def _wrap(module_name: str, class_name: str, wrappers: dict[str, Callable[..., Any]]) -> None:
    """Once the module is imported, have each method call its wrapper with the object and the bound original."""

    def wrapped(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def method(self: Any, *arguments: Any, **named: Any) -> Any:
            return wrapper(self, functools.partial(original, self), *arguments, **named)

        return method

    def change(module: ModuleType) -> None:
        owner = getattr(module, class_name)
        for name, wrapper in wrappers.items():
            setattr(owner, name, wrapped(getattr(owner, name), wrapper))

    import_hooks.on_import(module_name, change)


def _train(trainer: Any, original: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    return importlib.import_module(f"{FRAMEWORKS}.transformers").train(trainer, original, *arguments, **named)


def _fit(trainer: Any, original: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    importlib.import_module(f"{FRAMEWORKS}.lightning").add_to(trainer)
    return original(*arguments, **named)


def _at_this_size(_: Any, original: Callable[..., Any], **named: Any) -> None:
    """Give Lightning an elastic job's present size. One rank uses DDP too, so that it shuffles as several do."""
    strategy = "ddp" if named.get("strategy", "auto") == "auto" else named["strategy"]
    original(**{**named, "num_nodes": int(os.environ["NNODES"]), "strategy": strategy})


def _save(_: Any, original: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    """Keep what a script saves outside its Trainer's folder too. The first argument says where that goes."""
    path = arguments[0] if arguments else named.get("save_directory") or named.get("filepath")
    if isinstance(path, (str, os.PathLike)) and "://" not in os.fspath(path):
        reporting.keep(path)
    return original(*arguments, **named)
