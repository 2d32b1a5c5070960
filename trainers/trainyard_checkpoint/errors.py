"""The reasons that checkpoints fail or warn with."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from trainyard_agent import JobError
from trainyard_checkpoint.storage.errors import NOT_FOUND, UNREACHABLE

DAMAGED = "CheckpointDamaged"
FALLBACK = "CheckpointFallback"
INEXACT = "CheckpointInexact"
INVALID_STATE = "CheckpointStateInvalid"
MISMATCH = "CheckpointMismatch"
NON_FINITE = "NonFiniteLoss"
NOT_EXPORTED = "CheckpointNotExported"
NOT_FENCED = "CheckpointNotFenced"
NOT_LASTING = "CheckpointNotLasting"
NOT_PRUNED = "CheckpointNotPruned"
NOT_SAVED = "CheckpointNotSaved"
NOT_SHARED = "CheckpointNotShared"
RANKS_CHANGED = "CheckpointRanksChanged"
SNAPSHOT_LOST = "SnapshotLost"
SNAPSHOTS_OFF = "SnapshotsOff"
TAKEN = "CheckpointTaken"
TOO_NEW = "CheckpointTooNew"

BAD_TREE = "its state tree is malformed"


class UnknownTypeError(Exception):
    """A stored value names a type that only another version of torch has. The checkpoint is not damaged."""


def damaged(file: object, problem: str) -> JobError:
    return JobError(DAMAGED, f"{file}: {problem}")


@contextlib.contextmanager
def required(file: object) -> Iterator[None]:
    """Report a missing file as damage. Use this around a read of a committed checkpoint's file."""
    try:
        yield
    except JobError as error:
        raise (damaged(file, "it is missing") if error.reason == NOT_FOUND else error) from None


@contextlib.contextmanager
def parsing(file: object, problem: str) -> Iterator[None]:
    """Report the block's exceptions as damage to the file.

    The block must be able to fail only because of what was stored, so it may use no device and allocate no tensor.
    """
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RuntimeError):
        raise damaged(file, problem) from None
    except UnknownTypeError as error:
        raise JobError(TOO_NEW, f"{file}: {error}. Use the torch that saved it, or another checkpoint.uri") from None


def taken(folder: object, by: str) -> JobError:
    return JobError(TAKEN, f"{folder} has been taken over by {by}. Give each job a checkpoint.uri of its own")


def all_damaged(folder: object, problems: list[str]) -> JobError:
    message = f"every checkpoint in {folder} is damaged ({'; '.join(problems[:3])})"
    return JobError(DAMAGED, f"{message}. Put back a copy, or use another checkpoint.uri to start from step 0")


def going_back(step: int, problems: list[str]) -> str:
    return f"going back to step {step}, past a damaged checkpoint: {problems[0]}"


def changed(folder: object, by: str) -> JobError:
    message = f"{folder} has been changed by {by} since restore() read it, so this run cannot save there"
    return JobError(TAKEN, f"{message}. Use another location, or run again when that one has ended")


def outpaced(folder: object, tries: int) -> JobError:
    """Return the error for a reader whose checkpoints are pruned faster than it can read them."""
    message = f"{tries} checkpoints of {folder} in a row were pruned while they were being read"
    return JobError(UNREACHABLE, f"{message}. Raise the job's checkpoint.keep, or read once it has ended", retry=True)


def no_snapshots(why: str) -> JobError:
    return JobError(SNAPSHOTS_OFF, f"no snapshots are kept in memory, so a fault goes back to storage: {why}")
