"""A location's checkpoints as the leading rank sees them: claiming, committing and pruning."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.fencing import Head, Owner, fence_for
from trainyard_checkpoint.manifest import MANIFEST, Manifest
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import unreachable
from trainyard_checkpoint.warning import warn

NAME = re.compile(r"step-\d+-claim-(\d+)-save-(\d+)")
CLAIM_TRIES = 20


def checkpoint_name(step: int, number: int, save: int) -> str:
    """No name is used twice, so a late upload overwrites nothing."""
    return f"step-{step:08d}-claim-{number}-save-{save}"


@contextlib.contextmanager
def _warned_of() -> Iterator[None]:
    try:
        yield
    except JobError as error:
        warn(errors.NOT_PRUNED, f"old checkpoints are piling up: {error}")


class Store:
    def __init__(self, location: Location, owner: Owner) -> None:
        self.folder, self.owner = location / "checkpoints", owner
        self.fence = fence_for(self.folder)
        self._head = Head()
        self._damaged: Sequence[str] = ()
        self._pruned = False

    def claim(self, check: Callable[[Manifest, Location], None]) -> Head:
        """Become the owner, unless `check` refuses the newest checkpoint: a refused job must displace nobody."""
        for _ in range(CLAIM_TRIES):
            found = self.fence.read()
            seen = found or self._rebuilt_head()
            if seen.supersedes(self.owner):
                raise errors.taken(self.folder, str(seen.owner))
            try:
                self._check_newest(seen.checkpoints, check)
            except JobError as error:
                if error.reason == errors.DAMAGED and self.fence.read() != found:  # its owner pruned it meanwhile
                    continue
                raise
            if head := self.fence.claim(seen, self.owner):
                self._head = head
                return head
        raise unreachable(self.folder.uri, f"it could not be claimed in {CLAIM_TRIES} tries")

    def forget(self, names: Sequence[str]) -> None:
        """Damaged checkpoints must not count among those kept. The next commit drops them."""
        self._damaged = names

    def commit(self, name: str, keep: int) -> None:
        sound = (older for older in self._head.checkpoints if older not in self._damaged)
        head = self._head._replace(checkpoints=(name, *sound)[:keep])
        if not self.fence.commit(head):
            raise self._taken(self.fence.read())
        self._head, self._pruned = head, False

    def check_owner(self) -> None:
        head = self.fence.read()
        if head is None or head.owner != self.owner:
            raise self._taken(head)

    def prune(self) -> None:
        """Only ever after a commit. What that left unlisted, no later owner lists, and their names are not touched."""
        with _warned_of():
            for name in self._unlisted():
                (self.folder / name).delete_folder()
            self._pruned = True

    def prune_at_last(self) -> None:
        """The attempt that saved the last step may have died before it pruned. This commits the head as it is."""
        with _warned_of():
            if not self._pruned and self._unlisted() and self.fence.commit(self._head):
                self.prune()

    def _unlisted(self) -> list[str]:
        ours = (name for name, (number, _) in self._stored().items() if number <= self._head.number)
        return [name for name in ours if name not in self._head.checkpoints]

    def _check_newest(self, names: Sequence[str], check: Callable[[Manifest, Location], None]) -> None:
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

    def _rebuilt_head(self) -> Head:
        """Checkpoints that were copied here without a head are not leftovers. A manifest is written last."""
        stored = self._stored()
        complete = [name for name in stored if MANIFEST in (self.folder / name).names()]
        number = max((number for number, _ in stored.values()), default=0)
        return Head(number, checkpoints=tuple(sorted(complete, key=stored.__getitem__, reverse=True)))

    def _stored(self) -> dict[str, tuple[int, int]]:
        matches = filter(None, map(NAME.fullmatch, self.folder.names()))
        return {match[0]: (int(match[1]), int(match[2])) for match in matches}

    def _taken(self, head: Head | None) -> JobError:
        return errors.taken(self.folder, str(head.owner) if head else "whoever deleted it")
