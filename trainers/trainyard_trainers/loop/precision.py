"""The type in which a forward pass computes. Weights stay fp32, since a small update does not change a bf16 weight."""

import contextlib
import functools
from collections.abc import Callable
from typing import Literal

import torch

from trainyard_trainers.loop.group import Group

Precision = Literal["auto", "fp32", "bf16"]
CPU_BF16_FEATURES = ("avx512_bf16", "amx_bf16", "bf16")
"""The CPU features that mean native bf16: two of x86, and one of Arm."""


def autocast(precision: Precision, group: Group) -> Callable[[], contextlib.AbstractContextManager[object]]:
    """Return a maker of the context for each forward pass. Each rank goes by its own hardware, and asks no other."""
    if resolve(precision, group.device) == "fp32":
        return contextlib.nullcontext
    if not has_native_bf16(group.device):
        message = f"this {group.device.type} device only emulates bf16, which is slow. Set precision to fp32"
        group.warn("PrecisionEmulated", message)
    return functools.partial(torch.autocast, group.device.type, torch.bfloat16)


def resolve(precision: Precision, device: torch.device) -> Literal["fp32", "bf16"]:
    if precision == "auto":
        return "bf16" if has_native_bf16(device) else "fp32"
    return precision


def has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features = torch.cpu.get_capabilities()
    return any(features.get(name) for name in CPU_BF16_FEATURES)
