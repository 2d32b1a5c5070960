"""The division of this machine's GPUs among a local job's nodes."""

import os
import re
import subprocess

from trainyard.api.spec import Spec
from trainyard.runtimes.sizing import sized


def shares(spec: Spec) -> list[str]:
    """Return CUDA_VISIBLE_DEVICES by node rank. As on a cluster, a pod that asks for no GPU sees none."""
    each = sum(sized(spec, {}).gpus.values())
    devices, source = _devices() if each else ([], "")
    if spec.nodes * each > len(devices):
        raise ValueError(
            f"{spec.nodes} node{'s' * (spec.nodes > 1)} x {each} GPU{'s' * (each > 1)} = {spec.nodes * each}, "
            f"but {source} shows {len(devices)}: ask for fewer nodes or GPUs"
        )
    ray_head = [""] * spec.uses_ray
    return ray_head + [",".join(devices[node * each : (node + 1) * each]) for node in range(spec.nodes)]


def _devices() -> tuple[list[str], str]:
    """Return the usable GPUs, and the source of that list for an error message."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        valid = visible.replace(" ", "").partition("-1,")[0]  # CUDA stops reading at -1
        return [device for device in valid.split(",") if device not in ("", "-1")], "CUDA_VISIBLE_DEVICES"
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        listing = ""
    return re.findall(r"^GPU (\d+):", listing, re.MULTILINE), "this machine"
