"""A state dict as JSON, with its tensors taken out. Nothing is pickled, so loading a checkpoint runs none of it."""

from __future__ import annotations

import base64
import importlib
import json
from collections import Counter, OrderedDict
from collections.abc import Mapping
from typing import Any

import torch

from trainyard_agent import JobError
from trainyard_checkpoint import errors

SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}
MAX_DEPTH = 100
ELSEWHERE = object()
"""Stands for a tensor that only other ranks hold."""


def encode(value: Any, path: str, tensors: dict[str, torch.Tensor], depth: int = 0) -> Any:
    """The value as JSON. Its tensors are added to `tensors`, under their paths."""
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
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        pairs = [
            [encode(key, path, tensors, depth + 1), encode(item, f"{path}/{key}", tensors, depth + 1)]
            for key, item in value.items()
        ]
        versions = {"versions": encode(value._metadata, path, tensors)} if hasattr(value, "_metadata") else {}
        return {"counter": pairs} if isinstance(value, Counter) else {"dict": pairs, **versions}
    for name, kind in SEQUENCES.items():
        if isinstance(value, kind):
            return {name: [encode(item, f"{path}/{index}", tensors, depth + 1) for index, item in enumerate(value)]}
    problem = "is the path of two values" if path in tensors else f"is a {type(value).__name__}, which cannot be saved"
    advice = "Have state_dict() return tensors, arrays, numbers, texts and bytes, in dicts and lists"
    raise JobError(errors.INVALID_STATE, f"{path} {problem}. {advice}")


def _is_array(value: Any) -> bool:
    """NumPy's, and its scalars. An empty text is left to be a str, since NumPy cannot read it back from bytes."""
    dtype = getattr(value, "dtype", None) if type(value).__module__ == "numpy" else None
    return getattr(dtype, "kind", "O") in "biufcU" and value.itemsize > 0


def decode(node: Any, tensors: Mapping[str, torch.Tensor], depth: int = 0) -> Any:
    """The value again, less the entries of dicts that hold only tensors that are not given.

    The top two levels stay even if empty: an optimizer's `state` is expected on a rank that holds none of it.
    """
    if not isinstance(node, dict):
        return node
    [(kind, content), *_] = node.items()
    if kind == "tensor":
        return tensors.get(content, ELSEWHERE)
    if kind == "bytes":
        return base64.b64decode(content)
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


def merge(first: Any, second: Any) -> Any:
    """Two ranks' trees as one. It has the dict entries of both, and where they differ, the first one's value."""
    if first == second or not all(isinstance(node, dict) and "dict" in node for node in (first, second)):
        return first
    pairs = {json.dumps(key): [key, item] for key, item in first["dict"]}
    for key, item in second["dict"]:
        pair = pairs.setdefault(json.dumps(key), [key, item])
        pair[1] = merge(pair[1], item)
    return {**first, "dict": list(pairs.values())}
