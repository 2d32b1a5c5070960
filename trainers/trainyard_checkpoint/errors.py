"""The reasons that checkpoints fail or warn with."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from trainyard_agent import JobError
from trainyard_checkpoint.storage.errors import NOT_FOUND

DAMAGED = "CheckpointDamaged"
INVALID_STATE = "CheckpointStateInvalid"
MISMATCH = "CheckpointMismatch"
NON_FINITE = "NonFiniteLoss"
NOT_FENCED = "CheckpointNotFenced"
NOT_LASTING = "CheckpointNotLasting"
NOT_PRUNED = "CheckpointNotPruned"
NOT_SAVED = "CheckpointNotSaved"
NOT_SHARED = "CheckpointNotShared"
TAKEN = "CheckpointTaken"
TOO_NEW = "CheckpointTooNew"


def damaged(file: object, problem: str) -> JobError:
    return JobError(DAMAGED, f"{file}: {problem}")


@contextlib.contextmanager
def required(file: object) -> Iterator[None]:
    """For a block that reads a file of a committed checkpoint."""
    try:
        yield
    except JobError as error:
        raise (damaged(file, "it is missing") if error.reason == NOT_FOUND else error) from None


@contextlib.contextmanager
def parsing(file: object, problem: str) -> Iterator[None]:
    """For a block that can fail only because of what was stored: one that uses no device and allocates no tensor."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RuntimeError):
        raise damaged(file, problem) from None


def taken(folder: object, by: str) -> JobError:
    return JobError(TAKEN, f"{folder} has been taken over by {by}. Give each job a checkpoint.uri of its own")


def all_damaged(folder: object, problems: list[str]) -> JobError:
    message = f"every checkpoint in {folder} is damaged ({'; '.join(problems[:3])})"
    return JobError(DAMAGED, f"{message}. Put back a copy, or delete that folder to start from step 0")
