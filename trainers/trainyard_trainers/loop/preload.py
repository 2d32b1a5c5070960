"""Importing, before ranks are forked, what torch, NumPy, Arrow, pydantic and boto3 would load on first use."""

import contextlib
import importlib
import sys

from trainyard_checkpoint.storage import s3_client

NEEDED = ("numpy.random", "pydantic.plugin._loader", "torch._dynamo")
OPTIONAL = ("torch.profiler._cupti_monitor",)


def preload() -> None:
    for module in NEEDED:
        importlib.import_module(module)
    for module in OPTIONAL:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    if arrow := sys.modules.get("pyarrow"):
        arrow.chunked_array([[0]]).to_numpy()  # which imports pandas, where that is installed
    s3_client.preload()
