"""The fingerprint of a run: the parameters and the data that decide what it learns."""

import zlib
from typing import Any

import torch

from trainyard.api.model import Model

LENGTHS = {"epochs", "max_steps"}
REPORTING = {"display_every", "eval_every", "max_eval_batches", "snapshot_every", "snapshot_prefix"}
LOCATIONS = {"data", "eval_data", "output", "initial_weights"}
"""Addresses are left out, since a file may move and an address may hold a token. The content counts instead."""


def fingerprint_of(parameters: Model, data: str, initial_weights: str | None = None) -> dict[str, Any]:
    """Return what another job must match to resume. `data` and `initial_weights` describe content, not addresses."""
    named = parameters.model_dump(mode="json", by_alias=True, exclude=LENGTHS | REPORTING | LOCATIONS)
    if named.get("globalBatchSize") is None:  # so that checkpoints from before this parameter still match
        named.pop("globalBatchSize", None)
    return {**named, "data": data, "initialWeights": initial_weights}


def describe_weights(model: torch.nn.Module) -> str:
    checksum = 0
    for weight in model.parameters():
        checksum = zlib.crc32(weight.detach().cpu().contiguous().numpy().data, checksum)
    return f"weights with CRC-32 {checksum:08x}"
