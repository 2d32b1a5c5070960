"""Keeping freed memory for the next step."""

import ctypes

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES, LARGEST_BLOCK = 512 << 20, 32 << 20


def keep_freed_memory() -> None:
    """Tell glibc to keep freed memory.

    Otherwise it gives each step's activations back to the kernel, and faulting them in again takes 5% of a step.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK)
        mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
