"""Copying a rank's part of the state aside, so that training can go on while it is written."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.format.manifest import Piece, rank_file
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.saving import collector
from trainyard_checkpoint.saving.layout import Description, share_out
from trainyard_checkpoint.state import randomness, shards
from trainyard_checkpoint.state.parts import Capture, State
from trainyard_checkpoint.state.shards import Shard
from trainyard_checkpoint.storage import Location

ALIGNMENT = 64


class StagedState(NamedTuple):
    """The description of this rank's state, and copies of the pieces that it may have to write."""

    description: Description
    """The description without its digests and pieces, which describe() adds."""
    copies: list[tuple[str, Shard]]

    def check_finite(self, step: int) -> None:
        """Raise NonFiniteLoss if a copied tensor holds a NaN or an infinity."""
        for path, (_, data) in self.copies:
            if data.is_floating_point() and not all(map(torch.isfinite, _extremes(data))):
                message = f"{path} is not finite at step {step}, so it was not saved"
                raise JobError(errors.NON_FINITE, f"{message}. Lower learningRate, or check the data")

    def describe(self) -> Description:
        """Return the description with its digests and pieces. Hashing is slow, so the writer's thread calls this."""
        hashes = {path: hashlib.sha256() for path in self.description.digests}
        compared = [(path, piece) for path, piece in self.copies if path in hashes]
        for path, piece in compared:
            hashes[path].update(shards.memory(piece.data))
        digests = {path: found.hexdigest() for path, found in hashes.items()}
        return self.description._replace(digests=digests, pieces=_listed(compared))

    def write(self, folder: Location, rank: int, chosen: Mapping[int, str]) -> list[Piece]:
        """Write this rank's file, and return its pieces.

        Every shared piece is written. A piece that was compared between ranks is written only if `chosen` has its
        index, and under the path given there.
        """
        pieces, start = [], 0
        with rank_file(folder, rank).create() as stream:
            for path, (offsets, data) in self._to_write(chosen):
                content = shards.memory(data)
                stream.write(content)
                pieces.append(Piece(path, list(offsets), list(data.shape), rank, start, zlib.crc32(content)))
                start += len(content)
        return pieces

    def _to_write(self, chosen: Mapping[int, str]) -> Iterator[tuple[str, Shard]]:
        compared = 0
        for path, piece in self.copies:
            if path not in self.description.digests:
                yield path, piece
                continue
            if compared in chosen:
                yield chosen[compared], piece
            compared += 1


def captured(state: State, ranks: Ranks) -> tuple[Description, Capture]:
    """Return the description of this rank's state, and its live tensors with the random state among them."""
    capture = state.capture()
    digests = dict.fromkeys(capture.tensors.keys() - capture.shared if ranks.size > 1 else (), "")
    capture.tensors[randomness.path_of(ranks.rank)] = randomness.capture()
    tensors = {
        path: {"dtype": str(tensor.dtype).removeprefix("torch."), "shape": tuple(tensor.size())}
        for path, tensor in capture.tensors.items()
    }
    replicated = [name for name, adapter in state.adapters.items() if adapter.replicated]
    return Description(capture.nodes, tensors, capture.outline, replicated, list(capture.buffers), digests, []), capture


def pieces_of(path: str, tensor: torch.Tensor) -> list[Shard]:
    return [piece for shard in shards.local_shards(path, tensor) for piece in shards.split(shard)]


class Shares:
    """Divides the writing of the shared tensors among the ranks that hold them."""

    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self._offer: list[Any] = []
        self._share: list[int] = []

    def ours(self, description: Description, held: list[tuple[str, Shard]]) -> list[tuple[str, Shard]]:
        """Return the held pieces without those that another rank writes.

        Rank 0 decides while training waits, so its answer is reused until some rank's pieces change.
        """
        ranks = self._ranks
        if ranks.size == 1:
            return held
        exempt = {*description.digests, randomness.path_of(ranks.rank)}
        shared = [index for index, (path, _) in enumerate(held) if path not in exempt]
        offer = _listed([held[index] for index in shared])
        if ranks.on_any(offer != self._offer):
            self._offer, self._share = offer, ranks.scatter(share_out(ranks.gather(offer)))
        left_to_others = set(shared) - {shared[index] for index in self._share}
        return [piece for index, piece in enumerate(held) if index not in left_to_others]


class StagingBuffer:
    """Copies the state into one reused buffer: fresh memory would cost more in page faults than the copy does."""

    def __init__(self, state: State, ranks: Ranks) -> None:
        self._state, self._ranks, self._shares = state, ranks, Shares(ranks)
        self._buffer: torch.Tensor | None = None

    def stage(self) -> StagedState:
        """Copy this rank's share of the shared tensors, and all of those that may differ between ranks."""
        with collector.paused():
            return self._stage()  # a call of its own, so that its objects are freed before the collector resumes

    def free(self) -> None:
        self._buffer = None

    def _stage(self) -> StagedState:
        description, held = self._ranks.each(self._hold)
        return StagedState(description, self._copy(self._shares.ours(description, held)))

    def _hold(self) -> tuple[Description, list[tuple[str, Shard]]]:
        """Return the description of the state, and views of all the pieces that this rank holds."""
        description, capture = captured(self._state, self._ranks)
        return description, [
            (path, piece) for path, whole in capture.tensors.items() for piece in pieces_of(path, whole)
        ]

    def _copy(self, pieces: list[tuple[str, Shard]]) -> list[tuple[str, Shard]]:
        needed = sum(_room(piece.data) for _, piece in pieces)
        gpus = {piece.data.device for _, piece in pieces if piece.data.is_cuda}
        if self._buffer is None or len(self._buffer) < needed:
            self._buffer = None  # let go of the old one first
            # With room to spare, since the random state's length varies.
            self._buffer = torch.empty(needed + (1 << 16), dtype=torch.uint8, device="cpu", pin_memory=bool(gpus))
        copies, start = [], 0
        for path, (offsets, data) in pieces:
            copy = self._buffer[start : start + shards.byte_count(data)].view(data.dtype).view(data.shape)
            copies.append((path, Shard(offsets, copy.copy_(data, non_blocking=data.is_cuda))))
            start += _room(data)
        for gpu in gpus:
            torch.cuda.synchronize(gpu)
        return copies


def _listed(pieces: list[tuple[str, Shard]]) -> list[Any]:
    """Return each piece's path, offsets, sizes and length in bytes."""
    return [(path, piece.offsets, piece.data.shape, shards.byte_count(piece.data)) for path, piece in pieces]


def _room(data: torch.Tensor) -> int:
    return -(-shards.byte_count(data) // ALIGNMENT) * ALIGNMENT


def _extremes(data: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the least and the greatest value. A NaN anywhere makes both NaN."""
    low, high = torch.aminmax(data if data.element_size() > 1 else data.float())
    return low, high
