"""Well-known errors of torch, CUDA and other libraries, each with the reason and the remedy that the status gives."""

from __future__ import annotations

import re
from typing import NamedTuple

MAX_QUOTE = 280
"""Characters of the error in a summary, which leaves room for the remedy."""


class KnownError(NamedTuple):
    reason: str
    pattern: str
    remedy: str


KNOWN_ERRORS = (  # the first that matches counts
    KnownError(
        "HardwareFault",
        r"uncorrectable (ECC|NVLink) error|fallen off the bus|GPU is lost|GPU requires reset"
        r"|Unable to determine the device handle|over nvlink or a hardware error|system not yet initialized",
        "That points to the node, not to the program",
    ),
    KnownError(
        "GpuOutOfMemory",
        r"(CUDA|HIP|Cuda)( error:| failure \d*)? '?out of memory|CU(BLAS|DNN)_STATUS_ALLOC_FAILED",
        "Lower the batch size, use mixed precision, or shard the model over more GPUs",
    ),
    KnownError(
        "GpuDriverTooOld",
        r"NVIDIA driver on your system is too old|CUDA driver version is insufficient",
        "Set image to one built for an older CUDA, such as the trainer image's CUDA 12 build",
    ),
    KnownError(
        "GpuUnsupported",
        r"no kernel image is available",
        "Set image to one built for this GPU, or choose other GPUs with nodeSelector",
    ),
    KnownError(
        "GpuShared",
        r"Duplicate GPU detected|invalid device ordinal",
        "Each rank needs a GPU of its own: select it by LOCAL_RANK, and keep processesPerNode within gpusPerNode",
    ),
    KnownError(
        "GpuMissing",
        r"Found no NVIDIA driver|No CUDA GPUs are available|not compiled with CUDA|no GPUs found",
        "Set gpusPerNode, and use an image whose torch is built for CUDA",
    ),
    KnownError(
        "GpuError",
        r"CUDA error: ",
        "To find the line that causes it, set CUDA_LAUNCH_BLOCKING=1 in env",
    ),
    KnownError(
        "SharedMemoryFull",
        r"out of shared memory|unable to allocate shared memory|(/torch_\d|/dev/shm/)[^\n]{0,80}No space left"
        r"|while creating shared memory segment",
        "Raise sharedMemory, or use fewer loader workers",
    ),
    KnownError(
        "ModuleMissing",
        r"ModuleNotFoundError: No module named",
        "Name its package in pip, or check that its file is part of the job's code",
    ),
    KnownError("StorageCredentialsMissing", r"NoCredentialsError", "Name a Secret with the keys in s3.secretName"),
    KnownError(
        "HubAccessDenied",
        r"GatedRepoError|trying to access a gated repo",
        "Name a Secret with a token that may read it in huggingFace.secretName",
    ),
    KnownError(
        "ReadOnlyPath",
        r"\[Errno 30\] Read-only file system",
        "Write to the working directory or /tmp, or mount a claim there with volumes",
    ),
    KnownError("DiskFull", r"\[Errno 28\] No space left", "Write to a claim with enough room, mounted with volumes"),
)


def recognise(text: str) -> tuple[KnownError, str] | None:
    """Return the first known error that the text mentions, with the part of the line that mentions it."""
    for known in KNOWN_ERRORS:
        if match := re.search(known.pattern, text):
            start = max(text.rfind("\n", 0, match.start()) + 1, match.end() - MAX_QUOTE)
            line = text[start:].partition("\n")[0].strip()
            return known, (line if len(line) <= MAX_QUOTE else f"{line[:MAX_QUOTE]} [...]").rstrip(".")
    return None
