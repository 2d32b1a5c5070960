"""The part that memory plays in restore(): it offers a snapshot, and then lets this attempt take its own."""

from __future__ import annotations

from typing import Any

import trainyard_agent
from trainyard_checkpoint import errors
from trainyard_checkpoint.fencing import Head, fence_for
from trainyard_checkpoint.format import naming
from trainyard_checkpoint.memory import recovery
from trainyard_checkpoint.memory.reader import SnapshotReader
from trainyard_checkpoint.memory.recovery import Found
from trainyard_checkpoint.memory.resizing import GatheringReader
from trainyard_checkpoint.memory.segments import Identity
from trainyard_checkpoint.memory.snapshots import Snapshots
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.reading.restoring import Restoration
from trainyard_checkpoint.settings import Settings
from trainyard_checkpoint.state import tree
from trainyard_checkpoint.state.parts import State
from trainyard_checkpoint.storage import locate
from trainyard_checkpoint.warning import warn

SOURCE = "memory"
"""Stands in the status where a checkpoint's URI would."""


class Memory:
    """Every rank makes one, and makes the same calls."""

    def __init__(self, settings: Settings, ranks: Ranks) -> None:
        self._ranks, self._folder = ranks, recovery.folder_for(settings, ranks)
        self.found: Found | None = None
        """The snapshot that was loaded."""

    def load(self, restoration: Restoration, head: Head) -> bool:
        """Load the newest snapshot that goes on from the head, and return whether there was one."""
        if not self._folder:
            return False
        trainyard_agent.report_snapshot(None)
        if found := recovery.recover(self._ranks, self._folder, head):
            if not (problem := self._load(restoration, found)):
                self.found = found
                trainyard_agent.report_snapshot(found.identity.step)
                if self._ranks.leads:
                    trainyard_agent.report_resumed(SOURCE, found.identity.step)
                    print(f"resumed at step {found.identity.step} from memory", flush=True)
                return True
            if self._ranks.leads:
                warn(errors.SNAPSHOT_LOST, f"going back to storage: {problem}")
        self._folder.remove()
        return False

    def _load(self, restoration: Restoration, found: Found) -> str | None:
        """Load the snapshot, or return why that cannot be done. Nothing has been changed then."""
        manifest, other_model = found.manifest(), "the snapshot is of another model"
        if not found.resized:
            return None if restoration.load_own(manifest, SnapshotReader(manifest, found.segments)) else other_model
        try:
            return (
                None if restoration.load_resized(manifest, GatheringReader(self._ranks, found.resized)) else other_model
            )
        except trainyard_agent.JobError as error:
            if error.reason not in (errors.DAMAGED, errors.SNAPSHOT_LOST, errors.SNAPSHOTS_OFF):
                raise
            return error.message

    def snapshots(self, state: State, claim: int, attempt: int) -> Snapshots | None:
        first = Identity(claim, saves=0, serial=0, step=0, attempt=attempt, ranks=self._ranks.size, commons=0)
        return Snapshots(state, self._ranks, self._folder, first, self.found) if self._folder else None


def preview(settings: Settings, part: str) -> Any:
    """Return rank 0's state of a part, without its tensors, in the snapshot that restore() would load, or None."""
    ranks = Ranks()
    try:
        if not (folder := recovery.folder_for(settings, ranks)):
            return None
        fence = fence_for(locate(settings.uri or "") / naming.FOLDER)
        found = recovery.recover(ranks, folder, ranks.each(lambda: fence.read() if ranks.leads else None) or Head())
        return tree.decode(ranks.broadcast(found and found.manifest().trees().get(part)), {})
    finally:
        ranks.close()
