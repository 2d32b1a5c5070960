"""Reading the pieces that this rank needs, however the ranks that wrote them were laid out."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch.distributed.checkpoint.metadata import ChunkStorageMetadata, TensorProperties, TensorStorageMetadata
from torch.distributed.checkpoint.planner_helpers import create_read_items_for_chunk_list

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.format.manifest import Manifest, Piece, rank_file
from trainyard_checkpoint.state import shards
from trainyard_checkpoint.storage import Location


class Read(NamedTuple):
    """A piece to read, and the views to copy it into."""

    piece: Piece
    dtype: torch.dtype
    copies: list[tuple[torch.Size, torch.Tensor]]
    """Offsets in the piece, each with the view that is filled from there."""

    @property
    def stop(self) -> int:
        return self.piece.start + torch.Size(self.piece.sizes).numel() * self.dtype.itemsize


class Reader:
    """Reads the tensors of one checkpoint."""

    def __init__(self, manifest: Manifest, folder: Any) -> None:
        self._tensors, self.source = manifest.tensors, folder
        self._pieces: dict[str, list[Piece]] = {path: [] for path in manifest.tensors}
        for piece in manifest.pieces:
            # Ranks that disagreed about a tensor may have left pieces of another shape.
            if piece.path in self._pieces and len(piece.sizes) == len(self._tensors[piece.path]["shape"]):
                self._pieces[piece.path].append(piece)

    def dtype(self, path: str) -> torch.dtype:
        name = self._tensors[path]["dtype"]
        if not isinstance(dtype := vars(torch).get(name), torch.dtype) or name.startswith(("qint", "quint")):
            message = f"{self.source}: {path} has the type {name}, which torch {torch.__version__} cannot load"
            raise JobError(errors.TOO_NEW, f"{message}. Use the torch that saved it, or another checkpoint.uri")
        return dtype

    def empty(self, path: str) -> torch.Tensor:
        """Allocate a whole tensor. A shape that is larger than the stored pieces could fill counts as damage."""
        shape, dtype = self._tensors[path]["shape"], self.dtype(path)
        if math.prod(shape) * dtype.itemsize > len(self._pieces[path]) * shards.PIECE_BYTES:
            raise _incomplete(self.source, path)
        return torch.empty(shape, dtype=dtype, device="cpu")

    def lend(self, path: str) -> torch.Tensor | None:
        """Return a whole tensor that the caller will only copy from, if the reader has it at hand."""
        return None

    def fill(self, targets: Mapping[str, torch.Tensor]) -> None:
        """Overwrite this rank's part of each target. Every piece is checked before it is used."""
        reads = [
            read
            for path, target in targets.items()
            for read in _reads_for(path, target, self._pieces[path], self.dtype(path), self.source)
        ]
        self.carry_out(reads)

    def carry_out(self, reads: list[Read]) -> None:
        for run in _runs(sorted(reads, key=lambda read: (read.piece.rank, read.piece.start)), self.source):
            with errors.required(file := rank_file(self.source, run[0].piece.rank)):
                _read(run, file)

    def finish(self) -> None:
        """Do the reads that need the other ranks. Every rank calls this, once all have filled their targets."""


def _incomplete(folder: object, path: str) -> JobError:
    return errors.damaged(folder, f"its pieces do not make up {path}")


def _reads_for(
    path: str, target: torch.Tensor, pieces: list[Piece], dtype: torch.dtype, folder: object
) -> Iterable[Read]:
    """Return the reads that fill this rank's part of the target, or raise if the pieces leave a gap."""
    local = shards.local_shards(path, target)
    chunks = [ChunkStorageMetadata(torch.Size(piece.offsets), torch.Size(piece.sizes)) for piece in pieces]
    saved = TensorStorageMetadata(TensorProperties(dtype), target.size(), chunks)
    wanted = [ChunkStorageMetadata(torch.Size(offsets), data.shape) for offsets, data in local]
    reads: dict[int, Read] = {}
    missing = sum(data.numel() for _, data in local)
    for item in create_read_items_for_chunk_list(path, saved, wanted):
        source, destination = item.storage_index.index or 0, item.dest_index.index or 0
        view = shards.region(local[destination].data, item.dest_offsets, item.lengths)
        reads.setdefault(source, Read(pieces[source], dtype, [])).copies.append((item.storage_offsets, view))
        missing -= view.numel()
    if missing:
        raise _incomplete(folder, path)
    return reads.values()


def _runs(reads: list[Read], folder: object) -> Iterator[list[Read]]:
    """Group the reads that are adjacent in one file, so that each group takes one request."""
    run: list[Read] = []
    for read in reads:
        if not 0 < read.stop - read.piece.start <= shards.PIECE_BYTES:
            raise errors.damaged(folder, f"a piece of {read.piece.path} is empty or over {shards.PIECE_BYTES:,} bytes")
        if run and run[-1].piece.rank == read.piece.rank and run[-1].stop > read.piece.start:
            raise errors.damaged(folder, f"pieces of {run[-1].piece.path} and {read.piece.path} overlap")
        if run and (run[-1].piece.rank, run[-1].stop) != (read.piece.rank, read.piece.start):
            yield run
            run = []
        run.append(read)
    if run:
        yield run


def _read(run: list[Read], file: Location) -> None:
    start = run[0].piece.start
    stream: Any = file.open(start, run[-1].stop - start)
    with stream:
        for piece, dtype, copies in run:
            data = torch.empty(piece.sizes, dtype=dtype, device="cpu")
            content = shards.memory(data)
            if stream.readinto(content) != len(content):
                raise errors.damaged(file, f"it is cut short in {piece.path}")
            if zlib.crc32(content) != piece.crc32:
                raise errors.damaged(file, f"the checksum of {piece.path} is wrong")
            for offsets, view in copies:
                view.copy_(shards.region(data, offsets, view.shape))
