"""Pickles a call for the ranks, and unpickles what they send back."""

import functools
import io
import linecache
import marshal
import pickle
import pkgutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from types import CodeType
from typing import IO, Any

import cloudpickle

from trainyard.client.errors import TrainyardError
from trainyard.client.pods.line import CHUNK

MAX_BYTES = 4 << 30
"""The most that a call's arguments, or one rank's result, may take as a pickle."""


class Remote:
    """Stands for an object that every rank keeps, or for one of its attributes. As an argument, it becomes that."""

    def __init__(self, key: str, attribute: str | None, check: Callable[[], None]) -> None:
        """`check` raises if the object has died."""
        self._key, self._attribute, self._check = key, attribute, check


class _LookUp:
    """Unpickles as the ranks' function that finds a kept object. The client cannot import that."""

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, ("trainyard_agent.in_rank.calls.objects:look_up",)

    def __call__(self) -> None:
        """pickle asks that this be callable."""


class Payload:
    """A pickled call. A large one lies in a temporary file, which several threads may read at once."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        self._file, self._lock = tempfile.SpooledTemporaryFile(CHUNK), threading.Lock()  # noqa: SIM115
        self.size = 0
        pickler = _Pickler(self)
        try:
            pickler.dump((function, arguments, named))
        except (pickle.PicklingError, TypeError) as error:
            raise TrainyardError(
                f"the call cannot be sent: {error}. Its arguments, and the global variables that its function uses, "
                "must be picklable: make such a value inside the function"
            ) from None
        pickle.dump(pickler.sources, self)
        self.checks = pickler.checks

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes
        if self.size > MAX_BYTES:
            raise TrainyardError(
                f"the call's arguments are above the limit of {MAX_BYTES >> 30} GiB: put the data on S3 or a volume"
            )
        if self.size > CHUNK:
            self._file.rollover()  # or the data would be copied in memory first
        self._file.write(data)

    def parts(self) -> Iterator[bytes]:
        for start in range(0, self.size, CHUNK):
            with self._lock:
                self._file.seek(start)
                part = self._file.read(CHUNK)
            yield part

    def close(self) -> None:
        self._file.close()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: Payload) -> None:
        super().__init__(file)
        self.sources: dict[str, list[str]] = {}
        """The text of each cell or script whose code is pickled."""
        self.checks: list[Callable[[], None]] = []

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Remote):
            self.checks.append(value._check)
            return _LookUp(), (value._key, value._attribute)
        if isinstance(value, CodeType):  # cloudpickle would drop the file's name, which tracebacks and pdb need
            self.sources[value.co_filename] = linecache.getlines(value.co_filename)
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """Load tensors into this machine's memory, since it may have no GPU."""
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            load = functools.partial(pkgutil.resolve_name("torch:load"), map_location="cpu", weights_only=False)
            return lambda data: load(io.BytesIO(data))
        return super().find_class(module, name)


def load(file: IO[bytes], start: int) -> Any:
    file.seek(start)
    return _Unpickler(file).load()
