"""The calls that a training program makes to resume and to save."""

from __future__ import annotations

import json
import operator
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from trainyard_agent import busy, stays_in_resize
from trainyard_checkpoint import drill
from trainyard_checkpoint.fencing import Owner
from trainyard_checkpoint.fencing.store import Store
from trainyard_checkpoint.libraries.detection import adapt
from trainyard_checkpoint.memory.resuming import Memory
from trainyard_checkpoint.memory.snapshots import Snapshots
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.reading.restoring import Restoration
from trainyard_checkpoint.saving.staging import StagingBuffer
from trainyard_checkpoint.saving.termination import EXIT_CODE, Termination
from trainyard_checkpoint.saving.votes import Vote, Votes
from trainyard_checkpoint.saving.writer import Writer
from trainyard_checkpoint.settings import Settings
from trainyard_checkpoint.state.parts import Part, State
from trainyard_checkpoint.storage import locate


class _Claim(NamedTuple):
    """The objects that a Checkpointer holds from restore() to close()."""

    ranks: Ranks
    store: Store
    buffer: StagingBuffer
    writer: Writer
    votes: Votes
    termination: Termination
    snapshots: Snapshots | None


class Checkpointer:
    """Saves and restores `state`. Every rank makes the same calls; with no URI set, they do nothing.

    `state` names objects that have state_dict and load_state_dict, or dicts. Random state is added. `fingerprint`
    holds the settings that another job must share to resume from these checkpoints; leave out the run's length.
    `require_finite` refuses to save a NaN or an infinity. `before_save` runs on every rank before each save and
    each snapshot, and may raise to forbid it.
    """

    def __init__(
        self,
        state: Mapping[str, Part],
        *,
        fingerprint: Mapping[str, Any] | None = None,
        settings: Settings | None = None,
        require_finite: bool = False,
        before_save: Callable[[int], object] = lambda step: None,
    ) -> None:
        self._state, self._settings = State(adapt(state)), settings or Settings.from_environment()
        self._fingerprint = json.loads(json.dumps(dict(fingerprint or {}), default=str))
        self._require_finite, self._before_save = require_finite, before_save
        self._claim: _Claim | None = None
        self._due_at = 0.0
        self._last_save: int | None = None
        """The step of the last save that has begun, in this attempt or an earlier one."""
        self._witness = drill.witness_of(self._state)

    def restore(self) -> int:
        """Load the newest snapshot or checkpoint, and return the number of steps done, or 0 if there is neither.

        Inside a job, this call claims the location. Outside a job, the first save claims it, and fails if the location
        has changed in between.
        """
        settings = self._settings
        if not settings.uri:
            return 0
        if self._claim:
            raise RuntimeError("restore() was called twice")
        with busy():
            ranks, store = Ranks(), Store(locate(settings.uri), Owner.from_environment())
            restoration = Restoration(self._state, store, ranks, self._fingerprint, settings.resume)
            memory = Memory(settings, ranks)
            number, stored = restoration.run(instead=lambda: memory.load(restoration, store.displaced))
            writer = Writer(store, number, settings.keep, self._fingerprint, self._require_finite)
            snapshots = memory.snapshots(self._state, number or 0, store.owner.attempt)
        writer.committed_step = self._last_save = stored
        buffer = StagingBuffer(self._state, ranks)
        self._claim = _Claim(ranks, store, buffer, writer, Votes(ranks), Termination(), snapshots)
        self._due_at = time.monotonic() + settings.seconds
        if found := memory.found:  # a job that restarts more often than it saves must still save
            self._last_save = found.memo["last_save"]
            self._due_at = time.monotonic() + (found.memo["due_in"] if self._last_save in (None, stored) else 0)
        step = found.identity.step if found else stored or 0
        if self._witness:
            self._witness.resumed(step, "memory" if found else "storage")
        return step

    def step(self, step: int) -> None:
        """Save or take a snapshot if one is due; after SIGTERM, save and exit with 143. Call after each step."""
        if self._witness:
            self._witness.stepped(step)
        if not (claim := self._claimed()):
            return
        agreed = claim.votes.count()
        wants_snapshot = claim.snapshots and claim.snapshots.is_due(agreed)
        if agreed.fail:
            self.wait()
        if agreed.stop:
            if not self._hand_over(claim, step):
                self.save(step)
            self._release(claim, keep_snapshots=True)
            raise SystemExit(EXIT_CODE)
        if agreed.save or (self._settings.every_steps and step % self._settings.every_steps == 0):
            self._start_save(claim, step, optional=True)
        elif claim.snapshots and wants_snapshot:
            claim.buffer.free()
            claim.snapshots.take(_counted(step), agreed.check, lambda: self._before_save(step), self._memo())
        late = claim.ranks.leads and time.monotonic() >= self._due_at and not claim.writer.writing
        vote = Vote(claim.termination.requested, late, claim.writer.failed, claim.writer.writing)
        claim.votes.cast(claim.snapshots.with_opinion(vote) if claim.snapshots else vote)

    def save(self, step: int, wait: bool = True) -> None:
        """Save now, unless this step is the last one saved. Without `wait`, return once the state is copied."""
        if claim := self._claimed():
            self.wait()
            if claim.writer.committed_step != step:
                self._start_save(claim, step, optional=False)
            if wait:
                self.wait()

    def wait(self) -> None:
        """Wait until the save in progress is committed, and raise if it failed."""
        if self._claim:
            with busy():
                self._claim.writer.wait()

    def check_owner(self) -> None:
        """Raise CheckpointTaken if the location has been taken over. Rank 0 alone asks; nothing is communicated."""
        if (claim := self._claimed()) and claim.ranks.leads:
            claim.store.check_owner()

    def close(self) -> None:
        """Wait for the save in progress and restore the SIGTERM handler. Exit with 143 if step() missed a SIGTERM."""
        if claim := self._claim:
            stop = True
            try:
                claim.votes.count()
                self.wait()
                if claim.snapshots:
                    claim.snapshots.wait()
                if claim.ranks.leads:
                    with busy():
                        claim.store.prune_at_close()
                stop = claim.ranks.on_any(claim.termination.requested)
            finally:
                self._release(claim, keep_snapshots=stop)
            if stop:
                raise SystemExit(EXIT_CODE)

    def _claimed(self) -> _Claim | None:
        if self._settings.uri and not self._claim:
            raise RuntimeError("checkpoints can be saved only between restore() and close()")
        return self._claim

    def _start_save(self, claim: _Claim, step: int, optional: bool) -> None:
        step = _counted(step)
        with busy():
            claim.writer.wait()  # the save in progress reads the buffer that this save overwrites
            self._before_save(step)
            self._last_save, self._due_at = step, time.monotonic() + self._settings.seconds
            if staged := claim.snapshots and claim.snapshots.stage(step, claim.writer.saves + 1, self._memo()):
                claim.buffer.free()
            claim.writer.start(staged or claim.buffer.stage(), step, optional)

    def _hand_over(self, claim: _Claim, step: int) -> bool:
        """In a planned resize, leave a snapshot with the pods that stay. Return False if the state must be saved."""
        self.wait()
        stays = stays_in_resize()
        if not claim.snapshots or claim.ranks.on_any(stays is None):
            return False
        with busy():
            self._before_save(step)
            return claim.snapshots.hand_over(_counted(step), self._memo(), bool(stays))

    def _memo(self) -> dict[str, Any]:
        return {"last_save": self._last_save, "due_in": self._due_at - time.monotonic()}

    def _release(self, claim: _Claim, keep_snapshots: bool) -> None:
        self._claim = None
        claim.termination.close()
        if claim.snapshots:
            claim.snapshots.close(keep_snapshots)
        claim.writer.close()
        claim.ranks.close()


def _counted(step: int) -> int:
    if (step := operator.index(step)) < 0:
        raise ValueError(f"the step is {step}, but it counts the steps done")
    return step
