"""Loading and saving a model and its tokenizer in Hugging Face format. No code of the model's own is ever run."""

import fnmatch
import functools
import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from transformers import AutoTokenizer, ModernBertConfig, ModernBertForMaskedLM
from transformers.utils import logging

from trainyard_agent import JobError, warn
from trainyard_checkpoint.storage import Location, locate
from trainyard_checkpoint.storage.errors import INVALID_DATA, NOT_FOUND
from trainyard_checkpoint.storage.folder import LocalPath
from trainyard_trainers.formats.text import listed
from trainyard_trainers.modernbert import cache, hub

INVALID = "InvalidModel"
CONFIG = "config.json"
WEIGHTS = "model*.safetensors"
REQUIRED = [CONFIG, "tokenizer.json", WEIGHTS]
PATTERNS = [*REQUIRED, "model.safetensors.index.json", "tokenizer_config.json", "special_tokens_map.json"]
COPY_BYTES = 1 << 20
MAX_LAYERS, MAX_LABELS = 1000, 1_000_000


class Pretrained(NamedTuple):
    model: Any
    tokenizer: Any

    def save(self, folder: Location) -> None:
        """Write the model and the tokenizer, replacing each file whole.

        The config comes last, so a first save that is cut short does not load.
        """
        with cache.scratch("save") as local:
            self.model.save_pretrained(local)
            self.tokenizer.save_pretrained(local)
            for path in sorted(local.iterdir(), key=lambda path: path.name == CONFIG):
                with path.open("rb") as source, (folder / path.name).create() as target:
                    shutil.copyfileobj(source, target, COPY_BYTES)


def load_pretrained(model: str) -> Pretrained:
    """Load a model and its tokenizer. The model is in fp32 on the CPU, whatever type it was saved in."""
    logging.disable_progress_bar()
    if hub.is_hub_name(model):
        folder, shown = hub.download(model, PATTERNS), model
        _model_files(locate(folder), shown)
    else:
        source = locate(model)
        folder, shown = _fetch(source, _model_files(source, source.uri)), source.uri
    try:
        return _load(folder, shown)
    except (JobError, MemoryError):
        raise
    except Exception as error:  # each library has its own error for a damaged file
        message = f"{shown} cannot be loaded ({type(error).__name__}: {str(error)[:300]}). Copy it again"
        raise JobError(INVALID, message) from error


def replace_weights(model: torch.nn.Module, source: Location) -> None:
    """Replace the model's weights with those in a folder that save_pretrained wrote. No other file there is read."""
    advice = "Set initialWeights to a folder that save_pretrained wrote for the same architecture as model"
    if not (names := fnmatch.filter(source.names(), WEIGHTS)):
        raise JobError(NOT_FOUND, f"{source} has no model.safetensors. {advice}")
    folder = _fetch(source, names)
    try:
        state = {key: tensor for name in names for key, tensor in load_file(folder / name).items()}
    except (SafetensorError, OSError) as error:
        raise JobError(INVALID_DATA, f"{source} cannot be loaded ({str(error)[:300]}). Copy it again") from error
    if extra := sorted(state.keys() - model.state_dict().keys()):
        raise JobError(INVALID_DATA, f"{source} has {extra[0]}, which the model lacks. {advice}")
    for name, weight in model.named_parameters():  # a tied weight comes once, as in the files
        if name not in state or state[name].shape != weight.shape:
            raise JobError(INVALID_DATA, f"{source} has no {name} of shape {list(weight.shape)}. {advice}")
        if not weight.detach().copy_(state[name]).isfinite().all():
            raise JobError(INVALID_DATA, f"{source}: {name} holds values that are not finite. Use an earlier model")


def _fetch(source: Location, names: list[str]) -> Path:
    if isinstance(source, LocalPath):
        return source.path
    key = [cache.identity(source / name) for name in names]
    return cache.cached("model", key, functools.partial(_copy, source, names))


def _model_files(source: Location, shown: str) -> list[str]:
    names = source.names()
    for pattern in REQUIRED:
        if not fnmatch.filter(names, pattern):
            holds = f"It holds {listed(names)}" if names else "It is empty or not a folder"
            message = f"{shown} has no {pattern.replace('*', '')}. {holds}"
            raise JobError(hub.NOT_FOUND, f"{message}. Set model to a folder that save_pretrained wrote")
    return [name for name in names if any(fnmatch.fnmatch(name, pattern) for pattern in PATTERNS)]


def _copy(source: Location, names: list[str], folder: Path) -> None:
    for name in names:
        with (source / name).open() as stream, (folder / name).open("wb") as file:
            shutil.copyfileobj(stream, file, COPY_BYTES)


def _check_config(folder: Path, shown: str) -> None:
    """Refuse a config of another architecture, or one that is too large for its weights.

    transformers builds all that a config describes before it compares the result with the weights.
    """
    config = json.loads((folder / CONFIG).read_bytes())
    if (kind := config.get("model_type")) != "modernbert":
        raise JobError(INVALID, f"{shown} has model_type {kind!s:.100}. Set model to one of the type modernbert")
    layers, width, inner, tokens = (
        int(config.get(name, getattr(ModernBertConfig, name)))
        for name in ("num_hidden_layers", "hidden_size", "intermediate_size", "vocab_size")
    )
    if layers > MAX_LAYERS or int(config.get("num_labels") or 0) > MAX_LABELS:
        message = f"{shown}: its {CONFIG} has over {MAX_LAYERS:,} layers or {MAX_LABELS:,} labels"
        raise JobError(INVALID, f"{message}. Use the model's own")
    weights = width * (tokens + max(1, layers) * (4 * width + 3 * inner))
    if weights > (size := sum(file.stat().st_size for file in folder.glob(WEIGHTS))):
        message = f"{shown} cannot be loaded: its {CONFIG} describes more weights than its {size:,} bytes can hold"
        raise JobError(INVALID, f"{message}. Copy it again")


def _load(folder: Path, shown: str) -> Pretrained:
    _check_config(folder, shown)
    safely = {"local_files_only": True, "trust_remote_code": False}
    tokenizer = AutoTokenizer.from_pretrained(folder, **safely)
    model, loading = ModernBertForMaskedLM.from_pretrained(
        folder,
        dtype=torch.float32,
        use_safetensors=True,
        attn_implementation="sdpa",
        output_loading_info=True,
        **safely,
    )
    if tokenizer.mask_token_id is None:
        raise JobError(INVALID, f"{shown}: its tokenizer has no mask token. Copy its tokenizer_config.json too")
    if len(tokenizer) > model.config.vocab_size:
        message = f"{shown}: its tokenizer has {len(tokenizer):,} tokens, but the model {model.config.vocab_size:,}"
        raise JobError(INVALID, f"{message}. Use the model's own tokenizer")
    if (last := max(tokenizer.get_vocab().values())) >= len(tokenizer):
        message = f"{shown}: its tokenizer has {len(tokenizer):,} tokens, but numbers one {last:,}"
        raise JobError(INVALID, f"{message}. Use the model's own tokenizer")
    missing = sorted(loading["missing_keys"])
    if encoder := [name for name in missing if name.startswith("model.")]:
        raise JobError(INVALID, f"{shown} lacks {len(encoder)} weight(s), such as {encoder[0]}. Copy it again")
    if missing:
        warn("ModelHeadMissing", f"{shown} lacks {', '.join(missing)}, which start from random values")
    for weight in model.parameters():
        weight.data = weight.data.clone()  # or the weight stays mapped to a file that may be rewritten
    return Pretrained(model.train(), tokenizer)
