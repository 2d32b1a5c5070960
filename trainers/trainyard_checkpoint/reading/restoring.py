"""Resuming from the newest checkpoint that every rank can read."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from trainyard_agent import JobError, report, report_resumed
from trainyard_checkpoint import errors
from trainyard_checkpoint.fencing import claiming
from trainyard_checkpoint.fencing.store import Store
from trainyard_checkpoint.format import nodes
from trainyard_checkpoint.format.manifest import Manifest, own_path
from trainyard_checkpoint.format.naming import step_of
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.reading.catalog import READ_TRIES
from trainyard_checkpoint.reading.matching import Expectation
from trainyard_checkpoint.reading.tensors import Reader
from trainyard_checkpoint.state import randomness, shards
from trainyard_checkpoint.state.parts import State
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.warning import warn


class _RankSummary(NamedTuple):
    """A summary of one rank's state before the restore."""

    outline: dict[str, str]
    sharded: list[str]
    checksums: dict[str, int]
    """A checksum of each part that may differ between ranks, apart from its tensors."""


def _joined(summaries: list[_RankSummary]) -> tuple[dict[str, str], list[str], list[str]]:
    """Return the outline of all ranks, the paths that are sharded on any, and the parts that differ between them."""
    outline = {path: facts for summary in reversed(summaries) for path, facts in summary.outline.items()}
    sharded = {path for summary in summaries for path in summary.sharded}
    first = summaries[0].checksums
    differing = {name for summary in summaries for name, _ in summary.checksums.items() - first.items()}
    return outline, list(sharded), list(differing)


class Restoration:
    """Loads a checkpoint into the program's state. Every rank makes one, and makes the same calls."""

    def __init__(self, state: State, store: Store, ranks: Ranks, fingerprint: dict[str, Any], resume: str) -> None:
        self._state, self._store, self._ranks = state, store, ranks
        self._sharded: dict[str, torch.Tensor] = {}
        self._outline: dict[str, str] = {}
        summaries = ranks.gather(ranks.each(self._summarize))
        outline, sharded, differing = ranks.leader(lambda: _joined([_RankSummary(*one) for one in summaries]))
        self._expected = Expectation(store.owner.uid, outline, fingerprint, resume, state.current_path)
        self._sharded_anywhere, self._differing = set(sharded), set(differing)

    def run(self, instead: Callable[[], bool] = lambda: False) -> tuple[int | None, int | None]:
        """Return the fencing number, if the location was claimed, and the step of the checkpoint that was resumed.

        `instead` may load a later state once the location is claimed. The step is then the newest checkpoint's.
        """
        for _ in range(READ_TRIES):
            number, names = claiming.open_location(self._store, self._ranks, self._expected.check)
            if instead():
                if names and self._ranks.leads:
                    report(checkpoint=(self._store.folder / names[0]).uri, checkpoint_step=step_of(names[0]))
                return number, step_of(names[0]) if names else None
            try:
                return number, self.load_newest(names)
            except _PrunedError:
                continue
        raise errors.outpaced(self._store.folder, READ_TRIES)

    def load_own(self, manifest: Manifest, reader: Reader) -> bool:
        """Load a state that holds just what this rank had. Return False, with nothing changed, for another model's."""
        if self._ranks.on_any(manifest.outline != self._outline):
            return False
        self._load_trees(manifest, manifest.trees(), reader)
        return True

    def load_resized(self, manifest: Manifest, reader: Reader) -> bool:
        """Load a state of this job that another number of ranks had. Return False for another model's."""
        if manifest.outline != self._expected.outline:
            return False
        self._load_trees(manifest, manifest.trees(), reader)
        if self._ranks.leads:
            self._warn_of_rank_state(manifest)
        return True

    def load_newest(self, names: list[str]) -> int | None:
        """Load the first undamaged checkpoint of these, and return its step, or None if there are no names."""
        problems: list[str] = []
        for name in names:
            folder = self._store.folder / name
            try:
                manifest = self._load(folder)
            except JobError as error:
                if error.reason != errors.DAMAGED:
                    raise
                self._check_listed(name)
                problems.append(error.message)
                continue
            if self._ranks.leads:
                self._store.forget(names[: len(problems)])
                self._announce(manifest, folder, problems)
            return manifest.step
        if problems:
            raise errors.all_damaged(self._store.folder, problems)
        return None

    def _summarize(self) -> _RankSummary:
        capture = self._state.capture(preview=True)
        self._sharded = {path: tensor for path, tensor in capture.tensors.items() if shards.is_sharded(tensor)}
        self._outline = capture.outline
        checksums = {
            name: zlib.crc32(json.dumps(nodes.without(node, capture.tensors)).encode())
            for name, node in capture.nodes.items()
            if not self._state.adapters[name].replicated
        }
        return _RankSummary(capture.outline, list(self._sharded), checksums)

    def _check_listed(self, name: str) -> None:
        """Raise _PrunedError if the checkpoint was pruned. Unless this run has claimed, the owner goes on saving."""
        if self._ranks.leader(lambda: self._store.was_pruned(name)):
            raise _PrunedError

    def _load(self, folder: Location) -> Manifest:
        manifest, trees = self._ranks.each(lambda: self._read_manifest(folder))
        self._load_trees(manifest, trees, Reader(manifest, folder))
        return manifest

    def _load_trees(self, manifest: Manifest, trees: dict[str, Any], reader: Reader) -> None:
        folder = reader.source
        # Under the older FSDP, _needed is a collective, so no rank may enter it before all have read the manifest.
        needed = self._ranks.each(lambda: self._needed(manifest, trees, folder))
        tensors = self._ranks.each(lambda: self._read_tensors(manifest, needed, reader, folder))
        reader.finish()
        self._ranks.each(lambda: self._apply(trees, tensors, folder))

    def _read_manifest(self, folder: Location) -> tuple[Manifest, dict[str, Any]]:
        """Return the manifest, and the tree of each part for this rank."""
        manifest = Manifest.read(folder)
        self._expected.check(manifest, folder)
        trees = manifest.trees()
        if not trees.keys() >= self._state.adapters.keys():
            raise errors.damaged(folder, "its state tree has other parts than its outline")
        own = manifest.rank_trees.get(str(self._ranks.rank), {}) if manifest.ranks == self._ranks.size else {}
        with errors.parsing(folder, errors.BAD_TREE):
            # Sharded tensors may have moved to this rank, even at the same size.
            return manifest, {
                name: nodes.merge(own.get(name, trees[name]), trees[name], self._sharded)
                for name in self._state.adapters
            }

    def _needed(self, manifest: Manifest, trees: dict[str, Any], folder: object) -> dict[str, torch.Tensor | None]:
        """Return the paths that this rank reads, each with the parameter whose sharding it follows, if any."""
        needed = {}
        for name, node in trees.items():
            with errors.parsing(folder, errors.BAD_TREE):
                paths = [path for path in nodes.paths(node) if path in manifest.tensors]
            needed.update(self._state.needed(name, paths))
        if manifest.ranks == self._ranks.size and (path := randomness.path_of(self._ranks.rank)) in manifest.tensors:
            needed[path] = None
        return needed

    def _read_tensors(
        self, manifest: Manifest, needed: dict[str, torch.Tensor | None], reader: Reader, folder: object
    ) -> dict[str, torch.Tensor]:
        """Read the needed tensors. Sharded ones are filled in place; the rest are read whole, for load_state_dict."""
        tensors, targets = {}, {}
        for path, parameter in needed.items():
            own = own_path(self._ranks.rank, path)
            stored = own if manifest.ranks == self._ranks.size and own in manifest.tensors else path
            shape, current = manifest.tensors[stored]["shape"], self._state.current_path(path)
            if current in self._sharded:
                target = self._sharded[current]
                if list(target.size()) != shape:
                    found = f"{path} is {shape} there and {list(target.size())} here"
                    raise JobError(errors.MISMATCH, f"{folder}: {found}. Use another checkpoint.uri")
            elif parameter is not None and shards.is_sharded(parameter) and list(parameter.size()) == shape:
                target = shards.empty_like(parameter, reader.dtype(stored))
            elif current in self._sharded_anywhere:
                continue
            elif self._state.is_copied_in(current) and (lent := reader.lend(stored)) is not None:
                tensors[path] = lent  # the page faults of fresh memory are most of a restore from a snapshot
                continue
            else:
                target = reader.empty(stored)
            tensors[path] = targets[stored] = target
        reader.fill(targets)
        return tensors

    def _apply(self, trees: dict[str, Any], tensors: dict[str, torch.Tensor], folder: object) -> None:
        self._state.load(trees, tensors, folder)
        if (generators := tensors.get(randomness.path_of(self._ranks.rank))) is not None:
            randomness.restore(generators, folder)

    def _announce(self, manifest: Manifest, folder: Location, problems: list[str]) -> None:
        if problems:
            warn(errors.DAMAGED, errors.going_back(manifest.step, problems))
        if manifest.ranks != self._ranks.size:
            self._warn_of_rank_state(manifest)
        other = None if self._expected.is_own(manifest) else manifest.job or "(none)"
        report(checkpoint=folder.uri, checkpoint_step=manifest.step)
        report_resumed(folder.uri, manifest.step, job=other)
        print(f"resumed at step {manifest.step} from {folder}", flush=True)

    def _warn_of_rank_state(self, manifest: Manifest) -> None:
        """Warn of the parts whose per-rank state is lost at a new world size.

        A checkpoint of one rank cannot show which parts differ between ranks, so this run's ranks are compared.
        """
        differing = self._differing if manifest.ranks == 1 else manifest.differing
        adapters = [(name, adapter) for name, adapter in self._state.adapters.items() if not adapter.suits_any_size]
        if names := [name for name, adapter in adapters if name in differing or adapter.depends_on_size]:
            sizes = f"the checkpoint is of {manifest.ranks} rank(s) and this run has {self._ranks.size}"
            outcome = f"every rank gets rank 0's state of {', '.join(names)}, and data may be repeated or skipped"
            advice = "Resume at the same size, or keep one position for all ranks"
            warn(errors.RANKS_CHANGED, f"{sizes}, so {outcome}. {advice}")


class _PrunedError(Exception):
    """The checkpoint that was being read is no longer kept."""
