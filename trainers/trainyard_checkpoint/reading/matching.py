"""Checking whether a run may resume from a checkpoint."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.format.manifest import Manifest

ONLY_READING = "To read weights without resuming, use trainyard_checkpoint.load or trainyard export"


class Expectation(NamedTuple):
    """What a checkpoint must have in common with this run."""

    uid: str
    outline: dict[str, str]
    fingerprint: dict[str, Any]
    resume: str
    current_path: Callable[[str], str]
    """Gives the path that a saved tensor has in today's state."""

    def is_own(self, manifest: Manifest) -> bool:
        """Whether this job wrote the checkpoint. A run outside a job has no UID, and owns no checkpoint."""
        return bool(self.uid) and manifest.uid == self.uid

    def check(self, manifest: Manifest, folder: object) -> None:
        """Raise CheckpointMismatch if the checkpoint is of a different model, or of another job's settings."""
        writer = f"job {manifest.job}" if manifest.job else "another run"
        outline = {self.current_path(path): facts for path, facts in manifest.outline.items()}
        if found := _difference(outline, self.outline):
            what = "more parts than this run names" if self._has_more_parts(outline) else "a different model"
            message = f"{folder} holds {what}, from {writer}: {found}"
            raise JobError(errors.MISMATCH, f"{message}. To train, use another checkpoint.uri. {ONLY_READING}")
        if self.is_own(manifest) or self.resume == "Any":
            return
        if found := _difference(_texts(manifest.fingerprint), _texts(self.fingerprint)):
            message = f"{folder} was written by {writer} with other settings: {found}"
            advice = "Use another checkpoint.uri, or set checkpoint.resume to Any to go on from it"
            raise JobError(errors.MISMATCH, f"{message}. {advice}" + ("" if self.uid else f". {ONLY_READING}"))

    def _has_more_parts(self, saved: Mapping[str, str]) -> bool:
        return self.outline == {path: facts for path, facts in saved.items() if path.partition("/")[0] in self.outline}


def _texts(fingerprint: Mapping[str, Any]) -> dict[str, str]:
    return {name: json.dumps(value, sort_keys=True) for name, value in fingerprint.items()}


def _difference(saved: Mapping[str, str], ours: Mapping[str, str]) -> str:
    names = [name for name in sorted({*saved, *ours}) if saved.get(name) != ours.get(name)]
    shown = [f"{name} is {saved.get(name, 'absent')} there and {ours.get(name, 'absent')} here" for name in names[:3]]
    return "; ".join(shown) + (f"; and {len(names) - 3} more" if names[3:] else "")
