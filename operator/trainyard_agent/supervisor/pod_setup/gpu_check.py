"""Finds out whether the image's torch can use the pod's NVIDIA GPUs. If it cannot, most programs train on the CPU.

This runs as a process of its own and does not import torch, so it is quick and leaves no CUDA state in any rank.
"""

from __future__ import annotations

import ctypes
import importlib.util
import os
import re
import sys

from trainyard_agent.agent_socket import AgentSocket

OLDEST_DRIVERS = {11: 450, 12: 525, 13: 580}  # by CUDA's major version


def driver_version() -> str:
    """Return the driver's version from NVML, which works even where CUDA cannot start."""
    version = ctypes.create_string_buffer(80)
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
        nvml.nvmlInit_v2()
        nvml.nvmlSystemGetDriverVersion(version, len(version))
    except (OSError, AttributeError):
        pass
    return version.value.decode() or "of an unknown version"


def torch_build() -> dict[str, str]:
    """Return the texts in torch's version.py, such as __version__ and cuda. Without torch there are none."""
    spec = importlib.util.find_spec("torch")
    try:
        with open(os.path.join(os.path.dirname((spec and spec.origin) or "/"), "version.py")) as file:
            return dict(re.findall(r"""^(\w+)[^=\n]*= ['"](.*)['"]""", file.read(), re.MULTILINE))
    except OSError:
        return {}


def problem(certain: bool) -> str | None:
    """Say why the GPUs cannot be used. A DRA claim may be for another device, and then `certain` is false."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "the container has no NVIDIA driver (libcuda.so.1). Check the node's container runtime" * certain or None
    supported, torch = ctypes.c_int(), torch_build()
    cuda.cuDriverGetVersion(ctypes.byref(supported))
    major, minor = supported.value // 1000, supported.value % 1000 // 10
    driver = f"the node's driver {driver_version()} (CUDA {major}.{minor})"
    if torch and "cuda" not in torch:
        return (
            f"the image's torch {torch.get('__version__')} is not built for CUDA. Set image to one that suits {driver}"
        )
    needed = int(torch.get("cuda", "0").partition(".")[0])
    if needed > major:
        return (
            f"the image's torch is built for CUDA {torch['cuda']}, which {driver} is too old for. Set image to a "
            f"CUDA {major} build, or use nodes with driver {OLDEST_DRIVERS.get(needed, f'for CUDA {needed}')} or newer"
        )
    if code := cuda.cuInit(0):
        name = ctypes.c_char_p(b"an unknown error")
        cuda.cuGetErrorName(code, ctypes.byref(name))
        return f"{driver} answers {(name.value or b'').decode()} ({code}). Check CUDA_VISIBLE_DEVICES, and the node"
    return None


def main() -> int:
    agent = AgentSocket()
    if found := problem(agent.receive()["certain"]):
        return agent.fail("GpuUnusable", f"The job holds GPUs and cannot use them: {found}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
