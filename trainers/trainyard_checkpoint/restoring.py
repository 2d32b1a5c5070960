"""Claiming a location and going on from the newest checkpoint that every rank can read."""

from __future__ import annotations

import functools
from typing import Any

import torch

from trainyard_agent import JobError, report, report_resumed
from trainyard_checkpoint import errors, randomness, shards
from trainyard_checkpoint.fencing import Head
from trainyard_checkpoint.loading import Reader
from trainyard_checkpoint.manifest import Manifest
from trainyard_checkpoint.matching import Expectation
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.state import State
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.folder import LocalPath, is_lasting
from trainyard_checkpoint.storage.retries import retried
from trainyard_checkpoint.storage.s3 import S3Object
from trainyard_checkpoint.store import Store
from trainyard_checkpoint.warning import warn


class Restoration:
    """Every rank makes one and calls its methods."""

    def __init__(self, state: State, store: Store, ranks: Ranks, fingerprint: dict[str, Any], resume: str) -> None:
        self._state, self._store, self._ranks = state, store, ranks
        self._sharded: dict[str, torch.Tensor] = {}
        found = ranks.each(self._survey)
        outline = {path: facts for theirs, _ in found for path, facts in theirs.items()}
        self._expected = Expectation(store.owner.uid, outline, fingerprint, resume)
        self._sharded_anywhere = {path for _, paths in found for path in paths}

    def claim(self) -> tuple[int, list[str]]:
        """The fencing number, and the committed checkpoints."""
        store = self._store

        def claim_or_connect() -> Head | None:
            if isinstance(store.folder, S3Object):
                store.folder.connect()  # the other ranks make their clients while they wait
            return store.claim(self._expected.check) if self._ranks.leads else None

        number, owner, names, _ = self._ranks.each(claim_or_connect)[0]
        if isinstance(store.folder, LocalPath):
            # A shared volume may take a moment to show another node's work.
            look = functools.partial(self._check_shared, number, owner[-1])
            self._ranks.each(lambda: self._patiently(look) if is_lasting(store.folder) else look())
            if self._ranks.leads and store.owner.job and not is_lasting(store.folder):
                advice = "Set checkpoint.uri to S3 or HDFS, or to a folder on a claim in volumes"
                warn(errors.NOT_LASTING, f"checkpoints go to {store.folder}, which is lost with the pod. {advice}")
        return number, names

    def load_newest(self, names: list[str]) -> int | None:
        """The step that the state is now at, or None if there is no checkpoint."""
        problems: list[str] = []
        for name in names:
            folder = self._store.folder / name
            try:
                manifest = self._load(folder)
            except JobError as error:
                if error.reason != errors.DAMAGED:
                    raise
                problems.append(error.message)
                continue
            if self._ranks.leads:
                self._store.forget(names[: len(problems)])
                self._announce(manifest, folder, problems)
            return manifest.step
        if problems:
            raise errors.all_damaged(self._store.folder, problems)
        return None

    def _survey(self) -> tuple[dict[str, str], list[str]]:
        _, tensors = self._state.capture()
        self._sharded = {path: tensor for path, tensor in tensors.items() if shards.is_sharded(tensor)}
        return self._state.outline(tensors), list(self._sharded)

    def _check_shared(self, number: int, token: str, retry: bool = False) -> None:
        head = self._store.fence.read()
        if head is None or (head.owner.token != token and head.number <= number):
            message = f"rank {self._ranks.rank} does not see what rank 0 wrote in {self._store.folder}"
            advice = "Set checkpoint.uri to S3 or HDFS, or to a folder on a ReadWriteMany claim in volumes"
            raise JobError(errors.NOT_SHARED, f"{message}. {advice}", retry)

    def _patiently(self, look: functools.partial[None]) -> None:
        try:
            retried(lambda: look(retry=True))
        except JobError:
            look()

    def _load(self, folder: Location) -> Manifest:
        manifest, tensors = self._ranks.own(lambda: self._read(folder))
        self._ranks.each(lambda: self._apply(manifest, tensors, folder))
        return manifest

    def _read(self, folder: Location) -> tuple[Manifest, dict[str, torch.Tensor]]:
        manifest = Manifest.read(folder)
        self._expected.check(manifest, folder)
        reader = Reader(manifest, folder)
        tensors = self._targets(manifest, reader, folder)
        reader.fill(tensors)
        return manifest, tensors

    def _apply(self, manifest: Manifest, tensors: dict[str, torch.Tensor], folder: Location) -> None:
        self._state.load(manifest.tree, tensors, folder)
        if (generators := tensors.get(randomness.path_of(self._ranks.rank))) is not None:
            randomness.restore(generators, folder)

    def _targets(self, manifest: Manifest, reader: Reader, folder: Location) -> dict[str, torch.Tensor]:
        """Sharded tensors are filled where they are. The others are read whole, for load_state_dict."""
        own_generators = randomness.path_of(self._ranks.rank) if manifest.ranks == self._ranks.size else None
        targets = {}
        for path, facts in manifest.tensors.items():
            shape, parameter = facts["shape"], self._state.parameter_of(path)
            if path in self._sharded:
                targets[path] = self._sharded[path]
                if list(targets[path].size()) != shape:
                    found = f"{path} is {shape} there and {list(targets[path].size())} here"
                    raise JobError(errors.MISMATCH, f"{folder}: {found}. Use another checkpoint.uri")
            elif parameter is not None and shards.is_sharded(parameter) and list(parameter.size()) == shape:
                targets[path] = torch.empty_like(parameter, dtype=reader.dtype(path))
            elif path == own_generators or not (path.startswith("/") or path in self._sharded_anywhere):
                targets[path] = reader.empty(path)
        return targets

    def _announce(self, manifest: Manifest, folder: Location, problems: list[str]) -> None:
        if problems:
            warn(errors.DAMAGED, f"going back to step {manifest.step}, past a damaged checkpoint: {problems[0]}")
        other = None if self._expected.is_own(manifest) else manifest.job or "(none)"
        report(checkpoint=folder.uri, checkpoint_step=manifest.step)
        report_resumed(folder.uri, manifest.step, job=other)
        print(f"resumed at step {manifest.step} from {folder}", flush=True)
