"""Claiming a location, committing checkpoints to it and pruning old ones. Rank 0 does all three."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.fencing import Head, Owner, fence_for
from trainyard_checkpoint.format import naming
from trainyard_checkpoint.format.manifest import MANIFEST, Manifest
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import unreachable
from trainyard_checkpoint.warning import warn

CLAIM_TRIES = 20

ManifestCheck = Callable[[Manifest, Location], None]
"""Raises if this run may not go on from the checkpoint."""


@contextlib.contextmanager
def _warn_on_failure() -> Iterator[None]:
    try:
        yield
    except JobError as error:
        warn(errors.NOT_PRUNED, f"old checkpoints are piling up: {error}")


def rebuilt_head(folder: Location) -> Head:
    """Return a head that lists every checkpoint with a manifest, for a location that has no head.

    Checkpoints that were copied here must not be pruned as leftovers. A manifest is written last, so it shows that its
    checkpoint is complete.
    """
    found = naming.stored(folder)
    complete = [name for name in found if MANIFEST in (folder / name).names()]
    number = max((number for number, _ in found.values()), default=0)
    return Head(number, checkpoints=tuple(sorted(complete, key=found.__getitem__, reverse=True)))


class Store:
    """The checkpoints of one location, and this run's claim on them."""

    def __init__(self, location: Location, owner: Owner) -> None:
        self.folder, self.owner = location / naming.FOLDER, owner
        self.fence = fence_for(self.folder)
        self._head = Head()
        self.displaced = Head()
        """The head as this run's claim found it, with the checkpoints that were committed up to the claim."""
        self._claimed = False
        self._claiming = threading.Lock()  # the first save claims in its thread, while training may call check_owner
        self._damaged: Sequence[str] = ()
        self._pruned = False

    def look(self, check: ManifestCheck) -> Head:
        """Return the head, unless `check` refuses the newest checkpoint. This changes nothing in the storage."""
        for _ in range(CLAIM_TRIES):
            seen = self._current()
            if seen.supersedes(self.owner):
                raise errors.taken(self.folder, str(seen.owner))
            try:
                self._check_newest(seen.checkpoints, check)
            except JobError as error:
                if error.reason == errors.DAMAGED and self._current() != seen:  # its owner pruned it meanwhile
                    continue
                raise
            self._head = seen
            return seen
        raise errors.outpaced(self.folder, CLAIM_TRIES)

    def claim(self, check: ManifestCheck) -> Head:
        """Become the owner, unless `check` refuses the newest checkpoint: a refused job must displace nobody."""
        for _ in range(CLAIM_TRIES):
            if head := self.fence.claim(seen := self.look(check), self.owner):
                self._head, self._claimed, self.displaced = head, True, seen._replace(checkpoints=head.checkpoints)
                return head
        raise unreachable(self.folder.uri, f"it could not be claimed in {CLAIM_TRIES} tries")

    def claim_unchanged(self) -> Head:
        """Become the owner, unless anyone has claimed or committed since `look`."""
        with self._claiming:
            head = self.fence.claim(self._unchanged(), self.owner)
            # A commit may still come between the check and the claim, and this run's older state must not follow it.
            if head is None or head.checkpoints != self._head.checkpoints:
                raise errors.changed(self.folder, "another run")
            self._head, self._claimed = head, True
        return head

    def was_pruned(self, name: str) -> bool:
        """Whether the location's owner has pruned this checkpoint. Only a run outside a job can see that happen."""
        return not self.owner.in_job and name not in self._current().checkpoints

    def forget(self, names: Sequence[str]) -> None:
        """Mark damaged checkpoints for the next commit to drop, so that they do not count among those kept."""
        self._damaged = names

    def commit(self, name: str, keep: int) -> None:
        """List a new checkpoint in the head, followed by the newest older ones, up to `keep` in all."""
        sound = (older for older in self._head.checkpoints if older not in self._damaged)
        head = self._head._replace(checkpoints=(name, *sound)[:keep])
        if not self.fence.commit(head):
            raise self._taken(self.fence.read())
        self._head, self._pruned = head, False

    def check_owner(self) -> None:
        """Raise if another run has claimed the location. Before this run's claim, raise if the claim would fail."""
        with self._claiming:
            if not self._claimed:
                self._unchanged()
                return
        head = self.fence.read()
        if head is None or head.owner != self.owner:
            raise self._taken(head)

    def prune(self) -> None:
        """Delete the checkpoints that the head does not list. Call this only after a commit.

        No later owner can list a checkpoint that the commit left out. A later owner's own checkpoints have a higher
        fencing number, and are left alone.
        """
        with _warn_on_failure():
            for name in self._unlisted():
                (self.folder / name).delete_folder()
            self._pruned = True

    def prune_at_close(self) -> None:
        """Prune what an earlier attempt left behind if it died between its last commit and its pruning.

        Pruning is safe only after a commit, so the head is first committed unchanged.
        """
        with _warn_on_failure():
            if self._claimed and not self._pruned and self._unlisted() and self.fence.commit(self._head):
                self.prune()

    def _unlisted(self) -> list[str]:
        ours = (name for name, (number, _) in naming.stored(self.folder).items() if number <= self._head.number)
        return [name for name in ours if name not in self._head.checkpoints]

    def _check_newest(self, names: Sequence[str], check: ManifestCheck) -> None:
        problems = []
        for name in names:
            try:
                return check(Manifest.read(self.folder / name), self.folder / name)
            except JobError as error:
                if error.reason != errors.DAMAGED:
                    raise
                problems.append(error.message)
        if problems:
            raise errors.all_damaged(self.folder, problems)
        return None

    def _current(self) -> Head:
        return self.fence.read() or rebuilt_head(self.folder)

    def _unchanged(self) -> Head:
        """Return the head, or raise if it has changed since `look`. This run's own unfinished claim is no change."""
        head = self._current()
        same_owner = head.owner.token in (self._head.owner.token, self.owner.token)
        if not same_owner or head.checkpoints != self._head.checkpoints:
            raise errors.changed(self.folder, str(head.owner))
        return head

    def _taken(self, head: Head | None) -> JobError:
        return errors.taken(self.folder, str(head.owner) if head else "whoever deleted it")
