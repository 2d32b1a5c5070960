"""Writing and committing a checkpoint beside training, one at a time."""

from __future__ import annotations

import threading
from typing import Any

from trainyard_agent import JobError, report
from trainyard_checkpoint import errors
from trainyard_checkpoint.fencing import claiming
from trainyard_checkpoint.fencing.store import Store
from trainyard_checkpoint.format.manifest import Manifest
from trainyard_checkpoint.format.naming import checkpoint_name
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.saving.layout import Description, lay_out
from trainyard_checkpoint.saving.staging import StagedState
from trainyard_checkpoint.warning import warn


class Writer:
    """Writes one rank's staged state in a thread.

    The ranks' writers talk over a group of their own, so a save succeeds or fails on all ranks alike.
    """

    def __init__(
        self, store: Store, number: int | None, keep: int, fingerprint: dict[str, Any], require_finite: bool
    ) -> None:
        """Make the writer. If the fencing `number` is None, the first save claims the location."""
        self._store, self._number, self._keep = store, number, keep
        self._fingerprint, self._require_finite = fingerprint, require_finite
        self._ranks = Ranks()
        self.saves = 0
        """How many saves have begun."""
        self._thread: threading.Thread | None = None
        self._failure: Exception | None = None
        self.committed_step: int | None = None

    @property
    def writing(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    @property
    def failed(self) -> bool:
        return self._failure is not None

    def start(self, staged: StagedState, step: int, optional: bool) -> None:
        """Start to write in the background.

        If the storage is unreachable, an `optional` save is dropped with a warning: ending the attempt would lose more.
        """
        self.saves += 1
        self._thread = threading.Thread(target=self._run, args=(staged, step, optional), name="checkpoint")
        self._thread.daemon = True  # a program that fails must not wait for ranks that will never come
        self._thread.start()

    def wait(self) -> None:
        """Wait for the save in progress, and raise its error if it failed."""
        if self._thread is not None:
            self._thread.join()
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure

    def close(self) -> None:
        self._ranks.close()

    def _run(self, staged: StagedState, step: int, optional: bool) -> None:
        try:
            self._save(staged, step)
            self.committed_step = step
        except Exception as error:
            if not (optional and isinstance(error, JobError) and error.retry):
                self._failure = error
            elif self._ranks.leads:
                warn(errors.NOT_SAVED, f"step {step} was not saved, and training goes on: {error}")

    def _save(self, staged: StagedState, step: int) -> None:
        ranks, store = self._ranks, self._store
        if self._require_finite:
            ranks.each(lambda: staged.check_finite(step))
        if self._number is None:
            self._number = claiming.claim_late(store, ranks)
        name = checkpoint_name(step, self._number, self.saves)
        folder = store.folder / name
        # Only rank 0 gets the descriptions and the lists of written pieces. On the other ranks, the layout is empty.
        layout = lay_out([Description(*description) for description in ranks.gather(ranks.each(staged.describe))])
        chosen = dict(ranks.scatter([list(writes.items()) for writes in layout.writes]))
        written = ranks.gather(ranks.each(lambda: staged.write(folder, ranks.rank, chosen)))

        def commit() -> None:
            Manifest(
                step=step,
                ranks=ranks.size,
                job=store.owner.job,
                uid=store.owner.uid,
                outline=layout.outline,
                fingerprint=self._fingerprint,
                tree=layout.tree,
                tensors=layout.tensors,
                pieces=[piece for pieces in written for piece in pieces],
                rank_trees=layout.rank_trees,
                differing=layout.differing,
            ).write(folder)
            store.commit(name, self._keep)
            report(checkpoint=folder.uri, checkpoint_step=step)
            store.prune()

        ranks.leader(commit)
