"""Asks NVIDIA's management library how busy a GPU is. The library may hang on a broken GPU, so use it in a thread."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any

LIBRARY = "libnvidia-ml.so.1"


@functools.cache
def _nvml() -> Any:
    try:
        library = ctypes.CDLL(LIBRARY)
    except OSError:
        return None
    return None if library.nvmlInit_v2() else library


def of_device(index: int) -> dict[str, int]:
    """Return the use of the GPU that CUDA numbers so, as far as it is known. A MIG slice has no utilisation."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    name = str(index) if visible is None else [*visible.split(","), *[""] * index][index].strip()
    if not (name and (nvml := _nvml())):
        return {}
    device, rates, memory = ctypes.c_void_p(), (ctypes.c_uint * 2)(), (ctypes.c_ulonglong * 3)()
    if name.isdecimal():
        failed = nvml.nvmlDeviceGetHandleByIndex_v2(int(name), ctypes.byref(device))
    else:
        failed = nvml.nvmlDeviceGetHandleByUUID(name.encode(), ctypes.byref(device))
    found = {}
    if not (failed or nvml.nvmlDeviceGetUtilizationRates(device, rates)):
        found["gpuPercent"] = rates[0]
    if not (failed or nvml.nvmlDeviceGetMemoryInfo(device, memory)):
        found.update(gpuMemoryBytes=memory[2], gpuTotalBytes=memory[0])
    return found
