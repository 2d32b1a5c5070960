"""A split as tokens on the node's disk, written once and mapped into every rank."""

import dataclasses
import functools
import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.modernbert import cache
from trainyard_trainers.modernbert.data.rows import Row, read_rows
from trainyard_trainers.modernbert.data.vocabulary import Tokens, Vocabulary

FORMAT = 1
CHUNK_ROWS, CHUNK_CHARACTERS = 1024, 1 << 19


@dataclasses.dataclass(frozen=True)
class Corpus:
    tokens: Tokens
    bounds: NDArray[np.int64]
    """Where each row begins, and where the last ends."""
    checksum: int
    skipped: int
    """The number of the source's rows that had no token to predict."""
    cut: int
    """The number of rows that were longer than the limit."""

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, row: int) -> Tokens:
        return self.tokens[self.bounds[row] : self.bounds[row + 1]]

    def longest_first(self, rows: NDArray[np.int64]) -> list[int]:
        ordered: list[int] = rows[np.argsort(self.bounds[rows] - self.bounds[rows + 1], kind="stable")].tolist()
        return ordered

    def part(self, start: int, stop: int) -> Self:
        return dataclasses.replace(self, bounds=self.bounds[start : stop + 1])

    def describe(self) -> str:
        return f"{len(self)} rows of {self.bounds[-1] - self.bounds[0]} tokens with CRC-32 {self.checksum:08x}"


def load_corpus(files: Sequence[Location], column: str, vocabulary: Vocabulary, max_length: int) -> Corpus:
    key = (FORMAT, [cache.identity(file) for file in files], column, vocabulary.digest, max_length)
    folder = cache.cached("tokens", key, functools.partial(_write, files, column, vocabulary, max_length))
    try:
        return _open(folder)
    except (OSError, ValueError, TypeError, RecursionError) as error:
        message = f"the tokens cached in {folder} are damaged ({type(error).__name__})"
        raise JobError(INVALID_DATA, f"{message}. Delete that folder") from error


def _open(folder: Path) -> Corpus:
    facts = json.loads((folder / "facts.json").read_text())
    tokens, bounds = np.memmap(folder / "tokens", np.int32, "r"), np.memmap(folder / "bounds", np.int64, "r")
    corpus = Corpus(tokens, bounds, **facts)
    is_whole = bounds[0] == 0 and bounds[-1] == len(tokens) and (bounds[1:] > bounds[:-1]).all()
    if not is_whole or not all(isinstance(fact, int) for fact in facts.values()):
        raise ValueError("its files contradict each other")
    return corpus


def _write(files: Sequence[Location], column: str, vocabulary: Vocabulary, max_length: int, folder: Path) -> None:
    written = checksum = skipped = cut = 0
    with (folder / "tokens").open("wb") as tokens, (folder / "bounds").open("wb") as bounds:
        bounds.write(np.int64(0).tobytes())
        for chunk in _chunks(files, column):
            for whole in vocabulary.encode(chunk):
                row = vocabulary.cut(whole, max_length)
                if not vocabulary.is_ordinary[row].any():
                    skipped += 1
                    continue
                cut += len(row) < len(whole)
                written += len(row)
                content, bound = row.tobytes(), np.int64(written).tobytes()
                tokens.write(content)
                bounds.write(bound)
                checksum = zlib.crc32(content + bound, checksum)
    if not written:
        source = f"{files[0]}{f' and {len(files) - 1} more' if files[1:] else ''}"
        message = f"{source}: none of the {skipped} rows has a token to predict. Check the data and textColumn"
        raise JobError(INVALID_DATA, message)
    (folder / "facts.json").write_text(json.dumps({"checksum": checksum, "skipped": skipped, "cut": cut}))


def _chunks(files: Sequence[Location], column: str) -> Iterator[list[Row]]:
    chunk: list[Row] = []
    size = 0
    for file in files:
        for row in read_rows(file, column):
            chunk.append(row)
            size += len(row.content or ())
            if len(chunk) >= CHUNK_ROWS or size >= CHUNK_CHARACTERS:
                yield chunk
                chunk, size = [], 0
    yield chunk
