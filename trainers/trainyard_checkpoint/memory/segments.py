"""The files of snapshots in a pod's memory volume.

A snapshot lies in one of two slots, and is made of segments. A segment has a file of tensors' bytes, and an index that
exists only while those bytes are whole. These files never outlive the pod, so their form is covered by EXCHANGE.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import mmap
import os
import shutil
import weakref
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import torch

import trainyard_agent
from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.format import documents
from trainyard_checkpoint.state import shards

SLOTS = (0, 1)
BLOCK = 1 << 16
"""A segment's length is a multiple of this, and its checksum is taken over the sums of such blocks."""
LANES = 16
"""A block has this many sums, which its words go to in turn, so that bytes which have slipped change them."""
INDEX_FIELDS: dict[str, documents.Check] = {
    "snapshot": lambda fields: all(map(documents.is_count, Identity(*fields))),
    "length": documents.is_count,
    "checksum": documents.is_count,
    "pieces": lambda pieces: isinstance(pieces, list),
    "rank": lambda more: isinstance(more, dict),
}


class Identity(NamedTuple):
    """Says which snapshot a segment belongs to. Of two snapshots, the later one compares greater."""

    claim: int
    """The fencing number under which the snapshot was taken."""
    saves: int
    """How many saves to storage had begun under that claim."""
    serial: int
    step: int
    attempt: int
    ranks: int
    commons: int
    """The number of segments into which the state that all ranks hold is divided."""


def own_name(rank: int) -> str:
    return f"rank-{rank}"


def common_name(number: int) -> str:
    return f"common-{number}"


def whole_blocks(length: int) -> int:
    return max(1, -(-length // BLOCK)) * BLOCK


class Segment:
    def __init__(self, path: Path) -> None:
        self._data, self._index = path.with_suffix(".bin"), path.with_suffix(".json")
        self._bytes = torch.empty(0, dtype=torch.uint8, device="cpu")
        self._pinned = False

    def __str__(self) -> str:
        return self._data.stem

    def begin(self, length: int, pin: bool = False) -> None:
        """Mark the segment as unfinished, and reserve its memory, since touching a page that is not there is SIGBUS."""
        try:
            self._index.unlink(missing_ok=True)
            if length > len(self._bytes):
                self._map(length, grow=True)
        except OSError as error:
            raise errors.no_snapshots(f"{length / 1e6:,.0f} MB could not be reserved: {error.strerror}") from None
        if pin and not self._pinned:
            runtime: Any = torch.cuda.cudart()  # type: ignore[no-untyped-call, unused-ignore]
            torch.cuda.check_error(runtime.cudaHostRegister(self._bytes.data_ptr(), len(self._bytes), 0))
            weakref.finalize(self._mapping, runtime.cudaHostUnregister, self._bytes.data_ptr()).atexit = False
            self._pinned = True

    def content(self, length: int) -> torch.Tensor:
        if length > len(self._bytes):
            self._map(length, grow=False)
        return self._bytes[:length]

    def view(self, start: int, dtype: torch.dtype, shape: Any) -> torch.Tensor:
        stop = start + torch.Size(shape).numel() * dtype.itemsize
        return self._bytes[start:stop].view(dtype).view(shape)

    def checksum(self, length: int) -> int:
        """Return a checksum that is quick enough for every step: summing takes a sixth of the time of a CRC."""
        sums = self.content(length).view(torch.int64).view(-1, BLOCK // 8 // LANES, LANES).sum(1)
        return zlib.crc32(shards.memory(sums))

    def seal(self, index: bytes) -> None:
        draft = self._index.with_suffix(".draft")
        try:
            draft.write_bytes(index)
            draft.replace(self._index)
        except OSError as error:
            raise errors.no_snapshots(f"an index could not be written: {error.strerror}") from None

    def sealed_index(self) -> bytes:
        return self._index.read_bytes()

    def index(self) -> dict[str, Any]:
        """Return the index, or raise CheckpointDamaged."""
        return documents.unseal(self.sealed_index(), self, INDEX_FIELDS)

    def is_sound(self) -> bool:
        with contextlib.suppress(JobError, OSError, ValueError):
            index = self.index()
            return bool(index["checksum"] == self.checksum(index["length"]))
        return False

    def _map(self, length: int, grow: bool) -> None:
        """Map the file anew. Views of the earlier mapping stay valid."""
        self._data.parent.mkdir(parents=True, exist_ok=True)
        with self._data.open("a+b") as file:
            if grow and (more := length - os.fstat(file.fileno()).st_size) > 0:
                if more > (spare := trainyard_agent.spare_memory()):
                    raise errors.no_snapshots(
                        f"they need {more / 1e6:,.0f} MB more, and {spare / 1e6:,.0f} MB is spare"
                    )
                os.posix_fallocate(file.fileno(), 0, length)
            self._mapping = mmap.mmap(file.fileno(), length)
        self._bytes, self._pinned = torch.frombuffer(self._mapping, dtype=torch.uint8), False


class Folder:
    """The segments that one pod holds for one checkpoint location."""

    def __init__(self, volume: str, key: object) -> None:
        self.pod = volume
        """The agent gives each pod's volume a path of its own, so the path tells the pods apart."""
        self._path = Path(volume, hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16])
        self._segments: dict[tuple[int, str], Segment] = {}

    def segment(self, slot: int, name: str) -> Segment:
        if (slot, name) not in self._segments:
            self._segments[slot, name] = Segment(self._path / str(slot) / name)
        return self._segments[slot, name]

    def sealed(self, slot: int) -> list[str]:
        return sorted(file.stem for file in (self._path / str(slot)).glob("*.json"))

    def size(self) -> int:
        return sum(file.stat().st_size for file in self._path.glob("*/*.bin"))

    def keep_only(self, slot: int, names: list[str]) -> None:
        for file in (self._path / str(slot)).glob("*"):
            if file.stem not in names:
                file.unlink(missing_ok=True)

    def forget(self) -> None:
        """Let go of the mappings, since another rank may have removed their files."""
        self._segments = {}

    def remove(self) -> None:
        self.forget()
        shutil.rmtree(self._path, ignore_errors=True)
