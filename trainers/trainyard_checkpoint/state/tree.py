"""Turning a state dict into JSON and tensors, and back. Nothing is pickled, so loading runs no stored code."""

from __future__ import annotations

import argparse
import base64
import importlib
import json
import sys
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

import torch

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.state import shards

SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}
MAX_DEPTH = 100
ELSEWHERE = object()
"""Stands for a tensor that only other ranks hold."""


def encode(value: Any, path: str, tensors: dict[str, torch.Tensor], depth: int = 0) -> Any:
    """Return the value as JSON, and add its tensors to `tensors` under their paths."""
    if depth > MAX_DEPTH:
        message = f"{path[:200]} is nested more than {MAX_DEPTH} deep. Check that the state does not contain itself"
        raise JobError(errors.INVALID_STATE, message)
    if _is_array(value):
        data = encode(value.tobytes(), path, tensors)
        return {"numpy": data, "dtype": value.dtype.str, "shape": list(value.shape)}
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, torch.Tensor) and not (isinstance(value, torch.nn.UninitializedParameter) or path in tensors):
        tensors[path] = value
        return {"tensor": path}
    if isinstance(value, Mapping):
        pairs = [
            [encode(key, path, tensors, depth + 1), encode(item, f"{path}/{key}", tensors, depth + 1)]
            for key, item in value.items()
        ]
        versions = {"versions": encode(value._metadata, path, tensors)} if hasattr(value, "_metadata") else {}
        return {"counter": pairs} if isinstance(value, Counter) else {"dict": pairs, **versions}
    if isinstance(value, argparse.Namespace):
        return {"namespace": encode(vars(value), path, tensors, depth)}
    for name, kind in SEQUENCES.items():
        if isinstance(value, kind):
            items = [encode(item, f"{path}/{index}", tensors, depth + 1) for index, item in enumerate(value)]
            # Equal sets come in another order in each process, and must not be taken to differ between ranks.
            return {name: sorted(items, key=json.dumps) if kind is set else items}
    if leaf := _encode_leaf(value):
        return leaf
    problem = "is the path of two values" if path in tensors else f"is a {type(value).__name__}, which cannot be saved"
    advice = "Have state_dict() return tensors, arrays, numbers, texts and bytes, in dicts and lists"
    raise JobError(errors.INVALID_STATE, f"{path} {problem}. {advice}")


def _encode_leaf(value: Any) -> dict[str, Any] | None:
    """Return the JSON of a value that holds no others, or None if it is of no kind that LEAVES can bring back."""
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, PurePath):
        return {"path" if isinstance(value, Path) else "pure_path": str(value)}
    if isinstance(value, torch.dtype):
        return {"torch_dtype": str(value).removeprefix("torch.")}
    if isinstance(value, torch.device):
        return {"device": str(value)}
    if isinstance(value, torch.Generator):
        state = value.get_state()
        return {"generator": [value.device.type, base64.b64encode(shards.memory(state)).decode()]}
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.dtype) and not value.names:
        return {"numpy_dtype": value.str}
    return None


def _torch_dtype(name: str) -> torch.dtype:
    if not isinstance(dtype := vars(torch).get(name), torch.dtype):
        raise errors.UnknownTypeError(f"it names the type {name[:40]}, which torch {torch.__version__} lacks")
    return dtype


def _generator(content: list[str]) -> torch.Generator | torch.Tensor:
    """Return the stored generator, or only its state if it is a GPU's and this machine has no GPU."""
    device, text = content
    state = torch.frombuffer(bytearray(base64.b64decode(text)), dtype=torch.uint8)
    return state if device == "cuda" and not torch.cuda.is_available() else torch.Generator(device).set_state(state)


LEAVES: dict[str, Callable[[Any], Any]] = {
    "bytes": base64.b64decode,
    "path": Path,
    "pure_path": PurePosixPath,
    "torch_dtype": _torch_dtype,
    "device": torch.device,
    "generator": _generator,
    "numpy_dtype": lambda name: importlib.import_module("numpy").dtype(str(name)),
}


def _is_array(value: Any) -> bool:
    """Whether this is a NumPy array or scalar. An empty NumPy string is not: NumPy cannot read it from bytes."""
    dtype = getattr(value, "dtype", None) if type(value).__module__ == "numpy" else None
    return getattr(dtype, "kind", "O") in "biufcU" and value.itemsize > 0


def decode(node: Any, tensors: Mapping[str, torch.Tensor], depth: int = 0) -> Any:
    """Return the value that `encode` was given, without the dict entries whose tensors are all missing.

    The top two levels stay even if empty: an optimizer expects its `state` on a rank that holds none of it.
    """
    if not isinstance(node, dict):
        return node
    [(kind, content), *_] = node.items()
    if kind == "tensor":
        return tensors.get(content, ELSEWHERE)
    if kind in LEAVES:
        return LEAVES[kind](content)
    if kind == "namespace":
        return argparse.Namespace(**decode(content, tensors))
    if kind == "numpy":
        array = importlib.import_module("numpy").frombuffer(decode(content, tensors), node["dtype"])
        return array.reshape(node["shape"]).copy()[()]
    if kind in SEQUENCES:
        return SEQUENCES[kind](decode(item, tensors, depth + 1) for item in content)
    pairs = [(decode(key, tensors), decode(item, tensors, depth + 1)) for key, item in content]
    held = {key: item for key, item in pairs if item is not ELSEWHERE}
    if pairs and not held and depth > 1:
        return ELSEWHERE
    if "versions" in node:  # a module's state dict, which notes the versions of its layers
        held = OrderedDict(held)
        vars(held)["_metadata"] = decode(node["versions"], tensors)
    return Counter(held) if kind == "counter" else held
