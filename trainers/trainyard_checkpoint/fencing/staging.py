"""Fencing by renaming: a claim renames the one staging folder, through which every commit must pass.

    claim/staging-<number>-<attempt>-<token>-<uid>/head.json
                                                  /<token>/    where the next head is written

The name says who the owner is, so that one rename is the whole claim.
"""

from __future__ import annotations

import contextlib
import re
from abc import abstractmethod
from typing import Generic, TypeVar, cast
from urllib.parse import quote, unquote

from trainyard_agent import JobError
from trainyard_checkpoint.fencing.fence import HEAD, Fence, Head, Owner
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_DATA, NOT_FOUND, unreachable
from trainyard_checkpoint.storage.folder import PARTIAL
from trainyard_checkpoint.storage.retries import retried

STAGING = re.compile(r"staging-(\d+)-(\d+)-(\w+)-(.*)")

L = TypeVar("L", bound=Location)


class OvertakenError(Exception):
    """Another claim came first: a folder that a step needs is gone, or the step's target exists."""


class StagingFence(Fence, Generic[L]):
    """A fence for any file system with atomic renames.

    A subclass supplies the four abstract steps. A step that writes raises OvertakenError if another claim came first.
    """

    def __init__(self, folder: L) -> None:
        self._folder, self._claim = folder, _inside(folder, "claim")

    @abstractmethod
    def _exists(self, folder: L) -> bool: ...

    @abstractmethod
    def _make_folder(self, folder: L, *, parents: bool) -> None: ...

    @abstractmethod
    def _rename(self, source: L, target: L) -> None:
        """Rename a folder atomically, and never onto or into a folder that holds something."""

    @abstractmethod
    def _replace(self, file: L, data: bytes, drafts: L) -> None:
        """Write in `drafts`, then rename to `file`. This must make no folder, so that it fails after a claim."""

    def read(self) -> Head | None:
        return retried(self._read)

    def claim(self, seen: Head, owner: Owner) -> Head | None:
        try:
            return self._take_over(seen, owner) if seen.owner.token else self._claim_first(seen.claimed_by(owner))
        except OvertakenError:
            return None

    def commit(self, head: Head) -> bool:
        try:
            self._write(head, _inside(self._claim, _name(head)))
        except OvertakenError:
            return False
        return True

    def _read(self) -> Head | None:
        if not self._exists(self._claim):
            return None
        try:
            [match] = filter(None, map(STAGING.fullmatch, self._claim.names()))
            head = self._head_in(self._claim / match[0])
        except (ValueError, OvertakenError):  # most likely the staging folder was being renamed
            raise unreachable(self._claim.uri, "it should hold one staging folder with a head.json") from None
        if head.owner.token == match[3]:
            return head
        return head.claimed_by(Owner("", unquote(match[4]), int(match[2]), match[3]))._replace(number=int(match[1]))

    def _claim_first(self, head: Head) -> Head:
        """Make a location's first claim. If several runs try at once, only one can rename its folder into place."""
        prepared = _inside(self._folder, PARTIAL + head.owner.token)
        staging = _inside(prepared, _name(head))
        try:
            self._make_folder(_inside(staging, head.owner.token), parents=True)
            self._write(head, staging)
            self._rename(prepared, self._claim)
        finally:
            with contextlib.suppress(JobError):
                prepared.delete_folder()
        return head

    def _take_over(self, seen: Head, owner: Owner) -> Head:
        head = seen.claimed_by(owner)
        staging = _inside(self._claim, _name(head))
        self._rename(_inside(self._claim, _name(seen)), staging)
        # A writer that has already looked up the old name, as an NFS client has, would follow the rename.
        # So the folders in which earlier owners draft their heads are deleted.
        for name in set(staging.names()) - {HEAD}:
            with contextlib.suppress(JobError):
                (staging / name).delete_folder()
        self._make_folder(_inside(staging, owner.token), parents=False)
        head = head._replace(checkpoints=self._head_in(staging).checkpoints)
        self._write(head, staging)
        return head

    def _write(self, head: Head, staging: L) -> None:
        self._replace(_inside(staging, HEAD), head.to_bytes(), _inside(staging, head.owner.token))

    def _head_in(self, staging: Location) -> Head:
        try:
            data = (staging / HEAD).read()
        except JobError as error:
            if error.reason in (NOT_FOUND, INVALID_DATA):
                raise OvertakenError from None
            raise
        return Head.from_bytes(data, staging / HEAD, self._claim)


def _name(head: Head) -> str:
    return f"staging-{head.number}-{head.owner.attempt}-{head.owner.token}-{quote(head.owner.uid, safe='')}"


def _inside(folder: L, name: str) -> L:
    return cast(L, folder / name)
