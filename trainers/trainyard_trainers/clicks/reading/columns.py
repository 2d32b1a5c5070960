"""Which column plays which role, from the metadata or else from names and types."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from trainyard_agent import JobError
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.clicks.reading.metadata import NAME, Metadata
from trainyard_trainers.formats.parquet import Footer

LABEL = re.compile(r"labels?|_?label_?0|(is_?)?click(ed)?|target|y", re.IGNORECASE)
DENSE = re.compile(r"(i|int|dense|cont|num)(_feature)?_?\d+", re.IGNORECASE)
PANDAS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
DESCRIBE = f"Describe the columns in a {NAME}"


class Columns(NamedTuple):
    label: str
    dense: list[str]
    categorical: list[str]

    @property
    def names(self) -> list[str]:
        return [self.label, *self.dense, *self.categorical]


def choose_columns(footers: Sequence[Footer], metadata: Metadata | None, slots: int) -> Columns:
    """Return each column's role, after checking that all files agree on the columns."""
    first = footers[0]
    columns = _described(first, metadata) if metadata else _inferred(first)
    if len(columns.categorical) != slots:
        found = f"{len(columns.categorical)} categorical columns ({_shown(columns.categorical)})"
        origin = f" by {metadata.file}" if metadata else ", judged by their names and types"
        advice = "Give one size for each, in that order" + ("" if metadata else f", or describe them in a {NAME}")
        raise JobError(INVALID_DATA, f"{first.file} has {found}{origin}, but slotSizes has {slots}. {advice}")
    for footer in footers:
        own = _described(footer, metadata).names if metadata else _features(footer)
        _check_same(footer, own, first, columns.names if metadata else _features(first))
        _check_types(footer, columns)
    return columns


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def _described(footer: Footer, metadata: Metadata) -> Columns:
    names = footer.schema.names
    if (last := max([metadata.label, *metadata.dense, *metadata.categorical])) >= len(names):
        message = f"{footer.file} has {len(names)} columns, but {metadata.file} uses index {last}"
        raise JobError(INVALID_DATA, f"{message}. Indices count from 0")
    dense, categorical = ([names[index] for index in role] for role in (metadata.dense, metadata.categorical))
    return Columns(names[metadata.label], dense, categorical)


def _inferred(footer: Footer) -> Columns:
    names = _features(footer)
    labels = [name for name in names if LABEL.fullmatch(name.strip())]
    if len(labels) != 1:
        doubt = f"any of {_shown(labels)} may be the label" if labels else f"none of {_shown(names)} is named label"
        raise JobError(INVALID_DATA, f"{footer.file} has no {NAME} beside it, and {doubt}. {DESCRIBE}")
    floats = {field.name for field in footer.schema if _is_fractional(field.type)}
    rest = [name for name in names if name != labels[0]]
    dense = [name for name in rest if name in floats or DENSE.fullmatch(name.strip())]
    taken = set(dense)
    return Columns(labels[0], dense, [name for name in rest if name not in taken])


def _features(footer: Footer) -> list[str]:
    return [name for name in footer.schema.names if not PANDAS_INDEX.fullmatch(name)]


def _check_same(footer: Footer, own: list[str], first: Footer, expected: list[str]) -> None:
    if own != expected:
        found, wanted = next(pair for pair in itertools.zip_longest(own, expected) if pair[0] != pair[1])
        message = f"{footer.file} has {found or 'nothing'} where {first.file} has {wanted or 'nothing'}"
        raise JobError(INVALID_DATA, f"{message}. All files need the same columns in the same order")


def _check_types(footer: Footer, columns: Columns) -> None:
    for name in columns.names:
        if len(footer.schema.get_all_field_indices(name)) > 1:
            raise JobError(INVALID_DATA, f"{footer.file} has two columns named {name}. Rename one")
        kind = footer.schema.field(name).type
        if name in columns.categorical:
            key = kind.value_type if is_list(kind) else kind
            fits, need = _is_whole(key), "a categorical column holds integers or lists of them. Encode it as keys"
        else:
            fits, need = _is_whole(kind) or _is_fractional(kind), "a label or dense column holds one number a row"
        if not fits:
            raise JobError(INVALID_DATA, f"{footer.file}: column {name} has type {kind}, but {need}")


def _is_whole(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind))


def _is_fractional(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _shown(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= 6 else [*names[:3], "...", *names[-2:]])
