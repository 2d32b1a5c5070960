"""The head, which records a location's owner and committed checkpoints, and the interface that guards it."""

from __future__ import annotations

import os
import re
import uuid
from abc import ABC, abstractmethod
from typing import NamedTuple

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.format import documents
from trainyard_checkpoint.format.documents import Check, is_count, is_text, list_of

HEAD = "head.json"
HEAD_FORMAT = 1
"""The head is the same in every format, so an attempt of an older release can still read who displaced it."""
REMEMBERED_JOBS = 20
FIELDS: dict[str, Check] = {
    "number": is_count,
    # The UID, the token and the checkpoints' names become parts of paths.
    "owner": lambda owner: (
        is_text(owner["job"])
        and owner["uid"].isprintable()
        and is_count(owner["attempt"])
        and re.fullmatch(r"\w+", owner["token"])
    ),
    "checkpoints": list_of(re.compile(r"[\w-]+").fullmatch),
    "displaced": list_of(is_text),
}


class Owner(NamedTuple):
    """The run that claims a location: an attempt of a job, or a program outside any job."""

    job: str = ""
    uid: str = ""
    attempt: int = 0
    token: str = ""
    """A random text that is unique to this claim."""

    @classmethod
    def from_environment(cls) -> Owner:
        """Return this process's run. Each call on a warm cluster counts as a job of its own, with its retries."""
        names = "JOB", "JOB_UID", "ATTEMPT", "CALL"
        job, uid, attempt, call = (os.environ.get(f"TRAINYARD_{name}", "") for name in names)
        uid += f".{call}" if call else ""
        return cls(job, uid, int(attempt) if attempt.isdecimal() else 0, uuid.uuid4().hex)

    @property
    def in_job(self) -> bool:
        """Whether this process is part of a job, on a cluster or under --local."""
        return bool(self.job or self.uid)

    def __str__(self) -> str:
        return f"attempt {self.attempt} of job {self.job or self.uid}" if self.uid else "another run"


class Head(NamedTuple):
    """The record of who owns a location, and of which checkpoints are committed there."""

    number: int = 0
    """The fencing number, which each claim raises by one."""
    owner: Owner = Owner()
    checkpoints: tuple[str, ...] = ()
    """The names of the committed checkpoints, newest first."""
    displaced: tuple[str, ...] = ()
    """The UIDs of jobs that lost this location to another."""

    def claimed_by(self, owner: Owner) -> Head:
        """Return the head as it is after this owner's claim."""
        loser = (self.owner.uid,) if owner.uid and self.owner.uid not in ("", owner.uid) else ()
        return Head(self.number + 1, owner, self.checkpoints, (*loser, *self.displaced)[:REMEMBERED_JOBS])

    def supersedes(self, owner: Owner) -> bool:
        """Whether the owner may not claim, because a later attempt or another job has displaced it."""
        if owner.uid and owner.uid == self.owner.uid:
            return self.owner.attempt > owner.attempt
        return owner.uid in self.displaced

    def to_bytes(self) -> bytes:
        return documents.seal({**self._asdict(), "owner": self.owner._asdict()}, HEAD_FORMAT)

    @classmethod
    def from_bytes(cls, data: bytes, file: object, remedy: object) -> Head:
        """Parse a head. If it is damaged, the error tells the user to delete `remedy`."""
        try:
            found = documents.unseal(data, file, FIELDS)
        except JobError as error:
            if error.reason != errors.DAMAGED:
                raise
            advice = f"Delete {remedy} while no job runs there, and it is rebuilt from the manifests"
            raise JobError(errors.DAMAGED, f"{error}. {advice}") from None
        owner = Owner(*(found["owner"][name] for name in Owner._fields))
        return cls(found["number"], owner, tuple(found["checkpoints"]), tuple(found["displaced"]))


class Fence(ABC):
    """Reads and replaces a location's head, so that only the latest owner can commit."""

    @abstractmethod
    def read(self) -> Head | None:
        """Return the head, or None if nobody has claimed the location. This changes nothing."""

    @abstractmethod
    def claim(self, seen: Head, owner: Owner) -> Head | None:
        """Displace the owner in `seen`, and return the new head, or None if another claim came first.

        The new head lists every checkpoint that was committed up to the claim. If the location has no head, the new one
        starts from `seen`.
        """

    @abstractmethod
    def commit(self, head: Head) -> bool:
        """Replace the head atomically. Return False, with nothing changed, if the head's owner has been displaced."""
