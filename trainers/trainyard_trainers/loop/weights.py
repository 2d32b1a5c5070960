"""Model files that plain torch.load opens: a dict whose `model` is the state dict."""

import io
import math
import stat
import zipfile

import torch

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_DATA

FORMAT = 1
MAX_BYTES = 1 << 30
"""The limit on a model file's size, both packed and unpacked."""
MAX_VALUES = 1 << 30
"""The limit on a file's values. MAX_BYTES is not enough, since a view can repeat one stored value without end."""


def save_weights(model: torch.nn.Module, file: Location, **facts: int) -> None:
    state = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    content = io.BytesIO()  # torch's writer would replace a storage error with one of its own
    torch.save({"model": state, "trainyardFormat": FORMAT, **facts}, content)
    file.write(content.getvalue())


def load_weights(model: torch.nn.Module, file: Location) -> None:
    """Load a model file into the model, without running any code from the file.

    The file may also be a bare state dict, or one that was saved from inside DistributedDataParallel.
    """
    load_state(model, read_state(file), file)


def load_state(model: torch.nn.Module, state: dict[str, torch.Tensor], file: Location) -> None:
    """Check a state dict against the model, and load it. `file` names its source in messages."""
    wanted = model.state_dict()
    for name in sorted(state.keys() | wanted.keys()):
        if _shape(state.get(name)) != _shape(wanted.get(name)):
            found = (
                f"{name[:200]} is {_shape(state.get(name))} in the file, but {_shape(wanted.get(name))} in the model"
            )
            raise invalid_weights(file, found)
        try:  # what is finite in the file's type may not be in the model's
            values = state[name].to(wanted[name].dtype if wanted[name].is_floating_point() else torch.float64)
        except NotImplementedError:
            raise invalid_weights(file, f"{name} has the type {state[name].dtype}") from None
        if not values.isfinite().all():
            raise invalid_weights(file, f"{name} holds values that are not finite")
    model.load_state_dict(state)


def read_state(file: Location) -> dict[str, torch.Tensor]:
    content = file.read(0, MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise invalid_weights(file, f"it is larger than {MAX_BYTES:,} bytes")
    try:
        if content.startswith(b"PK\3\4"):  # as torch tells its archives from its older format
            _check_archive(content, file)
        saved = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except JobError:
        raise
    except Exception as error:  # a damaged pickle can raise almost anything
        raise invalid_weights(file, f"torch.load cannot read it as plain weights ({type(error).__name__})") from error
    if isinstance(saved, dict) and isinstance(found := saved.get("trainyardFormat"), int) and found > FORMAT:
        raise JobError(INVALID_DATA, f"{file} has format {found}, but this release reads up to {FORMAT}. Upgrade it")
    state = saved.get("model", saved) if isinstance(saved, dict) else None
    if not isinstance(state, dict) or not all(isinstance(value, torch.Tensor) for value in state.values()):
        raise invalid_weights(file, "it holds no state dict")
    if not all(map(_is_dense, state.values())):
        raise invalid_weights(file, "it holds a sparse, nested, quantized, complex or meta tensor")
    if sum(math.prod(size or 1 for size in tensor.shape) for tensor in state.values()) > MAX_VALUES:
        raise invalid_weights(file, f"its tensors have more than {MAX_VALUES:,} values")
    return {str(name).removeprefix("module."): tensor for name, tensor in state.items()}


def _check_archive(content: bytes, file: Location) -> None:
    """Check an archive's unpacked size, compression and checksums, since torch.load checks neither size nor sums."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        entries = archive.infolist()
        if sum(entry.file_size for entry in entries) > MAX_BYTES:
            raise invalid_weights(file, f"it unpacks to more than {MAX_BYTES:,} bytes")
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
            raise invalid_weights(file, "it is compressed in a way that torch.load cannot read")
        for entry in entries:  # torch.load reads nothing from a folder, and gives uninitialized memory in its place
            if entry.file_size and entry.external_attr & stat.FILE_ATTRIBUTE_DIRECTORY:
                raise invalid_weights(file, f"its entry {entry.filename[:200]!r} is damaged")
        # torch.save can be told to leave the checksums out.
        if any(entry.CRC for entry in entries) and (damaged := archive.testzip()):
            raise invalid_weights(file, f"its entry {damaged[:200]!r} is damaged")


def _is_dense(tensor: torch.Tensor) -> bool:
    unusual = tensor.is_nested or tensor.is_quantized or tensor.is_meta or tensor.is_complex()
    return tensor.layout == torch.strided and not unusual


def _shape(tensor: torch.Tensor | None) -> str:
    return "absent" if tensor is None else str(list(tensor.shape))


def invalid_weights(file: Location, problem: str) -> JobError:
    return JobError(INVALID_DATA, f"{file}: {problem}. Set initialWeights to a file that this trainer saved")
