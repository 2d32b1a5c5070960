"""A set of artifacts: its entries, its stored form, and how the nodes' changes make the next set."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, StringConstraints, TypeAdapter, ValidationError

from trainyard_checkpoint.storage import Location
from trainyard_store import documents

VERSION = 1
MAX_PIECE_BYTES = 64 << 40


def _normal(path: str) -> str:
    path.encode(errors="surrogateescape")  # raises for a character that no file's name can hold
    if "\0" in path or not {"", ".", ".."}.isdisjoint(path.removeprefix("/").split("/")):
        raise ValueError("a path has an empty part, a dot or two dots")
    return path


Path = Annotated[str, AfterValidator(_normal)]
Kind = Literal["file", "folder", "link"]


@dataclass(frozen=True, slots=True)
class Piece:
    """A range of bytes in one of the store's data objects."""

    data: Annotated[str, StringConstraints(pattern=r"^[0-9]+/[0-9]+-[0-9a-f]+$")]
    offset: NonNegativeInt
    length: Annotated[int, Field(ge=0, le=MAX_PIECE_BYTES)]
    sha256: str


@dataclass(frozen=True, slots=True)
class Entry:
    kind: Kind
    attempt: int
    node: int
    """The member that wrote this version, in that attempt."""
    pieces: tuple[Piece, ...] = ()
    mode: Annotated[int, Field(ge=0, le=0o777)] = 0o644
    modified: Annotated[int, Field(gt=-(2**63), lt=2**63)] = 0
    """In nanoseconds since 1970."""
    target: Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")] = ""

    @property
    def size(self) -> int:
        return sum(piece.length for piece in self.pieces)

    @property
    def content(self) -> object:
        return self.kind, self.target, [piece.sha256 for piece in self.pieces]


@dataclass(frozen=True, slots=True)
class FileSet:
    """A whole set, or one node's changes since the last set."""

    attempt: int = 0
    roots: list[Path] = field(default_factory=list)
    """The folders and files that the job keeps."""
    entries: dict[Path, Entry] = field(default_factory=dict)
    deleted: dict[Path, int] = field(default_factory=dict)
    """The paths that were deleted in the attempt, each with the member that deleted it."""
    only_growth: bool = False

    def data_names(self) -> set[str]:
        return {piece.data for entry in self.entries.values() for piece in entry.pieces}


@functools.cache
def _adapter() -> TypeAdapter[FileSet]:
    return TypeAdapter(FileSet)


def write(file: Location, file_set: FileSet) -> None:
    documents.write(file, VERSION, _adapter().dump_python(file_set, mode="json", exclude_defaults=True))


def read(file: Location) -> FileSet:
    try:
        file_set = _adapter().validate_python(documents.read(file, VERSION))
    except ValidationError as invalid:
        raise documents.damaged(file, invalid.errors()[0]["msg"].removeprefix("Value error, ")) from None
    if any(_under_a_file(file_set.entries)):
        raise documents.damaged(file, "a path lies under a file or a link")
    return file_set


def merged(base: FileSet, attempt: int, parts: Iterable[tuple[int, FileSet]]) -> tuple[FileSet, list[str]]:
    """Return the set after the nodes' changes, and the paths that two nodes wrote differently.

    Once a node has written or deleted a path, no node of a higher rank changes that path for the rest of the attempt.
    """
    entries, deleted = dict(base.entries), dict(base.deleted) if base.attempt == attempt else {}
    roots, disputed, only_growth = set(base.roots), [], True
    for node, part in sorted(parts, key=lambda item: item[0]):
        roots, only_growth = roots | set(part.roots), only_growth and part.only_growth
        for path, new in (dict.fromkeys(part.deleted) | part.entries).items():
            old = entries.get(path)
            owner = old.node if old and old.attempt == attempt else deleted.get(path, node)
            if owner != node and old and new and old.content != new.content:
                disputed.append(path)
            if owner < node:
                continue
            entries.pop(path, None)
            deleted.pop(path, None)
            if new:
                entries[path] = new
            else:
                deleted[path] = node
    for path in list(_under_a_file(entries)):
        disputed.append(path)
        deleted[path] = -1  # its data is pruned, so no node may go on from that
        del entries[path]
    return FileSet(attempt, sorted(roots), entries, deleted, only_growth), disputed


def lies_in(path: str, folders: Iterable[str]) -> bool:
    return any(path == folder or path.startswith(f"{folder}/") for folder in folders)


def parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _under_a_file(entries: dict[str, Entry]) -> Iterator[str]:
    for path in entries:
        if any(parent in entries and entries[parent].kind != "folder" for parent in parents(path)):
            yield path
