"""The division of this machine's GPUs among a local job's nodes."""

import itertools
import os
import re
import subprocess

from trainyard.api.spec import Spec
from trainyard.runtimes.sizing import gpus_by_kind


def shares(spec: Spec) -> list[str]:
    """Return CUDA_VISIBLE_DEVICES by node rank. As on a cluster, a pod that asks for no GPU sees none."""
    kinds, head = gpus_by_kind(spec), [0] if spec.uses_ray else []
    counts = head + [each for nodes, each in kinds for _ in range(nodes)]
    devices, source = _devices() if any(counts) else ([], "")
    if sum(counts) > len(devices):
        terms = (f"{nodes} node{'s' * (nodes > 1)} x {each} GPU{'s' * (each > 1)}" for nodes, each in kinds if each)
        raise ValueError(
            f"{' + '.join(terms)} = {sum(counts)}, but {source} shows {len(devices)}: ask for fewer nodes or GPUs"
        )
    free = iter(devices)
    return [",".join(itertools.islice(free, count)) for count in counts]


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
