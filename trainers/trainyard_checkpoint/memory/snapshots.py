"""Taking snapshots into the two slots in turn, and deciding with the other ranks when."""

from __future__ import annotations

import atexit
import functools
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import trainyard_agent
from trainyard_agent import JobError, busy
from trainyard_checkpoint import errors
from trainyard_checkpoint.memory import placement, resizing
from trainyard_checkpoint.memory.budget import Budget
from trainyard_checkpoint.memory.copying import Copy, Overlap
from trainyard_checkpoint.memory.filling import Filling
from trainyard_checkpoint.memory.holdings import Held, Holdings
from trainyard_checkpoint.memory.placement import Duty, Offer
from trainyard_checkpoint.memory.recovery import Found
from trainyard_checkpoint.memory.segments import Folder, Identity, common_name, own_name
from trainyard_checkpoint.memory.transfers import Incoming, Outgoing, transfer
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.saving import collector
from trainyard_checkpoint.saving.layout import Description
from trainyard_checkpoint.saving.staging import Shares, StagedState
from trainyard_checkpoint.saving.votes import Vote
from trainyard_checkpoint.state.parts import State
from trainyard_checkpoint.state.shards import Shard
from trainyard_checkpoint.warning import warn

FIRST_STEPS = 2
"""The memory is reserved after this many steps. The second is the first that has the optimizer's state beside it."""
EXIT_SECONDS = 5
VOID = "SnapshotVoid"
"""Ranks tell each other by this reason that one snapshot is of no use, though the next may be."""


def _guarded(work: Callable[[], Any]) -> Any:
    """Do the work. Whatever goes wrong in it ends the snapshots, and never the training."""
    try:
        return work()
    except Exception as error:
        if isinstance(error, JobError) and error.reason in (VOID, errors.SNAPSHOTS_OFF):
            raise
        raise errors.no_snapshots(f"the state could not be copied: {type(error).__name__}: {error}") from error


class Snapshots:
    """One rank's snapshots. Every rank makes the same calls.

    A thread finishes each snapshot, and ends when it is whole on all ranks. Only then is the other slot overwritten.
    """

    def __init__(self, state: State, ranks: Ranks, folder: Folder, first: Identity, found: Found | None) -> None:
        self._ranks, self._background, self._folder, self._identity = ranks, Ranks(), folder, first
        self._holdings, self._shares = Holdings(state, ranks), Shares(ranks)
        memo = found.memo if found else {}
        self._budget = Budget(*memo.get("budget", ()))
        self._overlap = Overlap(self._budget, memo.get("steady", ()), memo.get("changing", ()))
        self._steps = FIRST_STEPS if found else 0
        self._whole = found.slot if found else 1
        """The slot of the newest snapshot that is whole on every rank."""
        self._saved_from: int | None = None
        """The slot that a save to storage may still be reading."""
        self._vote_covers_save = False
        self._duty: Duty | None = None
        self._offered: list[Any] = []
        self._fillings: dict[tuple[int, str], Filling] = {}
        self._thread: threading.Thread | None = None
        self._failure: Exception | None = None
        self.on = True
        atexit.register(self._await_thread)  # a thread that is in torch when Python ends would abort the process

    def is_due(self, agreed: Vote) -> bool:
        """Note that a step is over, and return whether the ranks have agreed on a snapshot of it."""
        self._steps += 1
        self._budget.note_step()
        self._overlap.end()
        if self._vote_covers_save and not agreed.writing:
            self._saved_from = None
        return self.on and not agreed.no_snapshot

    def with_opinion(self, vote: Vote) -> Vote:
        self._vote_covers_save = True
        wanted = self.on and self._budget.allows(bool(self._thread and self._thread.is_alive()))
        return vote._replace(no_snapshot=not wanted, check=self._budget.check_is_due)

    def take(self, step: int, check: bool, prepare: Callable[[], object], memo: dict[str, Any]) -> None:
        """Begin a snapshot, which the next step hides. `memo` is given to the attempt that resumes from it."""
        began = time.monotonic()
        self.wait()
        self._budget.charge(time.monotonic() - began)
        if self.on:
            self._budget.begin_snapshot()
            began = time.monotonic()
            prepare()
            self._budget.charge(time.monotonic() - began)
            self._begin(step, memo, at_once=False, check=check)

    def stage(self, step: int, saves: int, memo: dict[str, Any]) -> StagedState | None:
        """Take a snapshot for a save to storage, which then needs no copy of its own. Return None if there is none.

        All is copied at once, so that a checkpoint never depends on what the checks have shown.
        """
        self.wait()
        self._identity, self._saved_from = self._identity._replace(saves=saves), None
        if not self.on or self._steps < FIRST_STEPS or not (begun := self._begin(step, memo, at_once=True)):
            return None
        self._saved_from, self._vote_covers_save = begun[0], False
        return StagedState(begun[1], self._shares.ours(begun[1], begun[2]))

    def hand_over(self, step: int, memo: dict[str, Any], stays: bool) -> bool:
        """Take a last snapshot, and bring all of it to the pods that stay. Return whether that has worked."""
        begun = self.stage(step, self._identity.saves, memo)
        self.wait()
        if not (begun and self.on and self._duty):
            return False
        return resizing.pass_on(self._ranks, self._folder, self._whole, stays, self._duty.holder)

    def wait(self) -> None:
        """Wait for the snapshot that is under way. Raise if the ranks have lost touch."""
        thread, self._thread = self._thread, None
        if thread:
            thread.join()
        failure, self._failure = self._failure, None
        if isinstance(failure, JobError):
            self._give_up(failure)
        elif failure:
            raise failure

    def close(self, keep: bool) -> None:
        self._await_thread()
        atexit.unregister(self._await_thread)
        self._overlap.close()
        self._background.close()
        self._fillings = {}
        self._folder.forget() if keep else self._folder.remove()

    def _await_thread(self) -> None:
        if self._thread:
            self._thread.join(EXIT_SECONDS)

    def _give_up(self, failure: JobError) -> None:
        self._duty = None
        if failure.reason != VOID:
            self.on, self._fillings = False, {}
            self._overlap.close()
            self._folder.remove()
            trainyard_agent.report_snapshot(None)
            if self._ranks.leads:
                warn(failure.reason, failure.message)

    def _begin(
        self, step: int, memo: dict[str, Any], at_once: bool, check: bool = False
    ) -> tuple[int, Description, list[tuple[str, Shard]]] | None:
        """Copy what cannot wait, and start the thread. For a save, return the slot, the description and the copies."""
        self._overlap.end()
        slot = 1 - (self._whole if self._saved_from is None else self._saved_from)
        self._whole = 1 - slot
        # Ranks wait for each other only where they must. Otherwise the thread tells them of a failure here.
        together = at_once or self._duty is None
        attempt = self._ranks.each if together else _guarded
        finish: Callable[[], list[Filling]]
        try:
            with collector.paused():
                began = time.monotonic()
                description, held = attempt(functools.partial(_guarded, self._holdings.read))
                offer = [piece[:4] for piece in held if piece.shared]
                if together and self._ranks.on_any(self._duty is None or offer != self._offered):
                    self._divide(offer, held)
                elif offer != self._offered:
                    raise JobError(VOID, "the state has other tensors now")
                routine = not (together or check) and (slot, own_name(self._ranks.rank)) in self._fillings
                fillings, copy = attempt(functools.partial(_guarded, lambda: self._copy(slot, held, at_once, check)))
                self._budget.charge((time.monotonic() - began) * routine)
        except JobError as error:
            if together:
                self._give_up(error)
                return None
            finish = functools.partial(_raise, error)
        else:
            assert self._duty
            serial = self._identity.serial + 1
            self._identity = self._identity._replace(serial=serial, step=step, commons=self._duty.commons)
            finish = functools.partial(self._seal, fillings, copy, description, memo)
        self._thread = threading.Thread(target=self._run, args=(slot, step, finish), name="snapshot", daemon=True)
        self._thread.start()
        if not at_once:
            return None
        return slot, description, [(h.path, Shard(h.offsets, view)) for f in fillings for h, view in f.pairs]

    def _divide(self, offer: list[Any], held: list[Held]) -> None:
        """Have rank 0 say who keeps what. Raise SnapshotsOff on all ranks if that does not fit."""
        ranks, folder = self._ranks, self._folder
        other_bytes = sum(piece.length for piece in held if not piece.shared)
        room = trainyard_agent.spare_memory(), _swing_bytes(), folder.size()
        with busy():
            offers = ranks.gather(
                Offer(folder.pod, os.environ.get("TRAINYARD_NODE_NAME", ""), offer, other_bytes, *room)
            )
            duties = ranks.each(lambda: placement.assign([Offer(*o) for o in offers]) if ranks.leads else [])
            self._duty, self._offered, self._fillings = Duty(*ranks.scatter(duties)), offer, {}
        folder.forget()

    def _copy(self, slot: int, held: list[Held], at_once: bool, check: bool) -> tuple[list[Filling], Copy]:
        """Return the rank's segments, its own first, and the copy into them."""
        duty, own = self._duty, own_name(self._ranks.rank)
        assert duty
        if (slot, own) not in self._fillings and duty.place == 0:
            self._folder.keep_only(slot, duty.names)
        shared, common = [piece for piece in held if piece.shared], set(duty.common)
        contents = {own: [p for at, p in enumerate(shared) if at not in common] + [p for p in held if not p.shared]}
        if duty.place < duty.commons:
            contents[common_name(duty.place)] = [shared[at] for at in duty.kept]
        for name, pieces in contents.items():
            self._fillings.setdefault((slot, name), Filling(self._folder.segment(slot, name))).begin(pieces)
        fillings = [self._fillings[slot, name] for name in contents]
        copy = self._overlap.start([pair for filling in fillings for pair in filling.pairs], at_once, check)
        if at_once:
            copy.finish()
        return fillings, copy

    def _seal(self, fillings: list[Filling], copy: Copy, state: Description, memo: dict[str, Any]) -> list[Filling]:
        copy.finish()
        checksums = [filling.segment.checksum(filling.length) for filling in fillings]
        began = time.thread_time()
        if spoilt := copy.spoilt():
            self._overlap.changing |= spoilt
            raise JobError(VOID, f"{min(spoilt)} changed while it was copied")
        learnt = {"steady": list(self._overlap.steady), "changing": list(self._overlap.changing)}
        of_rank: dict[str, Any] = {"trees": state.trees, "tensors": state.tensors, "outline": state.outline}
        of_rank["compared"] = [state.replicated_parts, state.buffers, list(state.digests)]
        of_rank["memo"] = {**memo, **learnt, "budget": self._budget.remembered()}
        for filling, checksum in zip(fillings, checksums):
            filling.segment.seal(filling.index(self._identity, checksum, of_rank if filling is fillings[0] else {}))
        self._budget.charge(time.thread_time() - began)  # Python code, during which training cannot run any
        return fillings

    def _run(self, slot: int, step: int, finish: Callable[[], list[Filling]]) -> None:
        duty, ranks = self._duty, self._background
        assert duty
        try:
            with self._budget.beside_training():
                own, *_ = ranks.each(functools.partial(_guarded, finish))
                if duty.holder is not None:
                    wards = [Incoming(self._folder.segment(slot, own_name(ward)), ward) for ward in duty.wards]
                    transfer(ranks, [Outgoing(own.segment, own.length, duty.holder)], wards)
        except Exception as error:
            self._failure = error
        else:
            self._whole = slot
            trainyard_agent.report_snapshot(step)


def _raise(error: JobError) -> list[Filling]:
    raise error


def _swing_bytes() -> int:
    """Return how far this process's resident memory has been above what it is now."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    peak, now = (int(fields.get(name, "0").split()[0]) * 1024 for name in ("VmHWM", "VmRSS"))
    return max(0, peak - now)
