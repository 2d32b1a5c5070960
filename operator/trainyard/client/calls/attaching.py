"""Finds the warm cluster of a name, or makes it, and refuses one whose pods differ from those that are asked for."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.client.apiserver.connection import Connection, path_of
from trainyard.client.errors import NotFound, TrainyardError
from trainyard.client.pods.access import Access, ClusterAccess
from trainyard.client.pods.local_access import LocalAccess
from trainyard.client.records import parse_job
from trainyard.client.submitting import creation, replacing, submission
from trainyard.client.submitting.submission import Say

NOT_OF_THE_PODS = ("interactive", "pip", "runtime", "suspend", "timeouts", "ttlSecondsAfterFinished")


def on_cluster(connection: Connection, manifest: Json, sync_secrets: Sequence[str], replace: bool, say: Say) -> Access:
    metadata = manifest["metadata"]
    with submission.prepare(manifest, None, None, sync_secrets, say) as prepared:
        with contextlib.suppress(NotFound):
            old = parse_job(connection.request("GET", path_of(names.PLURAL, metadata["namespace"], metadata["name"])))
            if not (replace or old.deleting or (old.status.finished and old.spec.interactive)):
                _check_serves(old, manifest["spec"])
                return ClusterAccess(connection, old)
            replacing.make_way(connection, manifest, say)
        job = parse_job(creation.create(connection, prepared, say))
    say(f"Created {job.name} in namespace {job.namespace}")
    return ClusterAccess(connection, job)


def locally(manifest: Json, folder: Path, replace: bool) -> Access:
    with contextlib.suppress(NotFound):
        access = LocalAccess(manifest["metadata"]["name"])
        if not (replace or (old := access.job()).status.finished):
            _check_serves(old, manifest["spec"])
            return access
        replacing.make_way_locally(manifest)
    return LocalAccess.start(manifest, folder)


def _check_serves(job: Job, wanted: Json) -> None:
    """Raise unless the job is a warm cluster that has every field as `wanted` has it. Fields left out may be any."""
    if not job.spec.interactive:
        raise TrainyardError(f"{job.name} is a job with a program of its own, and no warm cluster: choose another name")
    spec = Spec.model_validate(wanted, extra="ignore")
    given = spec.model_dump(
        mode="json", exclude_none=True, exclude_unset=True, exclude={"restart": Spec.editable["restart"]}
    )
    found = list(differences({k: v for k, v in given.items() if k not in NOT_OF_THE_PODS}, job.own_spec.to_json()))
    if spec.runtime and spec.uses_ray != job.spec.uses_ray:
        found.insert(0, f"runtime is not {spec.runtime}")
    if found:
        raise TrainyardError(
            f"the pods of {job.name} cannot serve this spec: {'; '.join(found[:4])}. Choose another name, or get "
            "new pods with --replace or replace=True"
        )


def differences(wanted: Json, present: Json, path: str = "") -> Iterator[str]:
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(present.get(key, {}), dict):
            yield from differences(value, present.get(key, {}), f"{path}{key}.")
        elif isinstance(value, list) and value != present.get(key, []):
            yield f"{path}{key} differs"  # a variable's value is not for messages
        elif not isinstance(value, list) and value != present.get(key):
            there = json.dumps(present[key]) if key in present else "unset"
            yield f"{path}{key} is {there:.60}, not {json.dumps(value):.60}"
