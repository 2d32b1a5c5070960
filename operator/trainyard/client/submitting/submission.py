"""Preparing all that a job needs on the cluster, from its manifest and a folder: its code, a ConfigMap and Secrets."""

import base64
import contextlib
import posixpath
import shlex
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

from trainyard.api import names
from trainyard.api.model import Json
from trainyard.client.apiserver.connection import Connection, path_of
from trainyard.client.code import archive, code_store, ignored
from trainyard.client.code.folder import MAX_BYTES, Contents, in_units, scan
from trainyard.client.errors import NotFound, TrainyardError
from trainyard.client.submitting import credentials

CONFIG_MAP_BYTES = 1_000_000
ARCHIVE_KEY = "code.tar.gz"
REQUIREMENTS_UNUSED = "requirements.txt is not installed unless you add -r requirements.txt"
Say = Callable[[str], None]


@dataclass(slots=True)
class Submission:
    job: Json
    config_map: Json | None = None
    upload: IO[bytes] | None = None
    """The archive that belongs at the job's code.uri."""
    secrets: dict[str, credentials.Source] = field(default_factory=dict)
    """Each Secret's source, by the Secret's name. The credentials are read only when the job is created."""


@contextlib.contextmanager
def prepare(
    manifest: Json, folder: Path | None, store: str | None, sync_secrets: Sequence[str], say: Say
) -> Iterator[Submission]:
    """Pack the code and name it and the Secrets in the manifest. Nothing is created or uploaded yet."""
    submission = Submission(manifest)
    for kind in sync_secrets:
        name, source = f"{manifest['metadata']['name']}-{kind}", credentials.source(kind)
        submission.secrets[name] = source
        manifest["spec"].setdefault(source.field, {})["secretName"] = name
    with tempfile.SpooledTemporaryFile(2**22) as file:  # a pipeline's pod may have no writable folder
        if folder:
            _add_code(submission, scan(folder), code_store.choose(store, manifest["spec"]), file, say)
        yield submission


def copy_config_map(connection: Connection, submission: Submission) -> None:
    """Give the job its own copy of the ConfigMap that holds its code, if another job owns that."""
    metadata, code = submission.job["metadata"], submission.job["spec"].get("code", {})
    if not (name := code.get("configMap")):
        return
    try:
        found = connection.request("GET", path_of("configmaps", metadata["namespace"], name))
    except NotFound:
        raise TrainyardError(
            f"the code in the ConfigMap {name} went with its job. Pack it again: --folder DIR"
        ) from None
    if any(owner["kind"] == names.KIND for owner in found["metadata"].get("ownerReferences", [])):
        code["configMap"] = f"{metadata['name']}-code-{name[-10:]}"
        content = {key: found[key] for key in ("immutable", "data", "binaryData") if key in found}
        submission.config_map = child_of(submission.job, "ConfigMap", code["configMap"]) | content


def _add_code(submission: Submission, contents: Contents, store: str | None, file: IO[bytes], say: Say) -> None:
    spec = submission.job["spec"]
    check_needed(spec, contents)
    try:
        packed = archive.pack(contents, file, MAX_BYTES if store else CONFIG_MAP_BYTES)
    except archive.Overflow:
        if store:
            raise contents.too_large(f"packs to more than {in_units(MAX_BYTES)}, a job's limit") from None
        problem = "packs to more than the 1 MB that fits a ConfigMap"
        raise contents.too_large(problem, ", or pass --code-store s3://BUCKET/FOLDER") from None
    if packed.size <= CONFIG_MAP_BYTES:
        name = f"{submission.job['metadata']['name']}-code-{packed.digest[:10]}"
        data = {ARCHIVE_KEY: base64.b64encode(file.read()).decode()}
        submission.config_map = child_of(submission.job, "ConfigMap", name) | {"immutable": True, "binaryData": data}
        spec["code"], place = {"configMap": name}, "a ConfigMap"
    else:
        submission.upload, place = file, f"{store}/"
        spec["code"] = {"uri": f"{store}/{packed.digest}.tar.gz"}
    count = len(contents.files)
    say(f"Packed {count:,} file{'s' * (count != 1)} of {contents.folder} into {in_units(packed.size)}, for {place}")
    if submission.upload and "secretName" not in spec.get("s3", {}) and "template" not in spec:
        say("The pods fetch it with their service account. To give them keys, add --s3-secret or --sync-secrets aws")
    for remark in remarks(contents):
        say(remark)
    if "requirements.txt" in contents.files and not spec.get("pip"):
        say(REQUIREMENTS_UNUSED)


def remarks(contents: Contents) -> Iterator[str]:
    """Yield what a user should know of the files that the job gets, and of those that it does not."""
    if hidden := ignored.describe(contents):
        yield f"Left out by ignore rules: {hidden}"
    if contents.left_out:
        yield f"Warning: left out {_some(contents.left_out)}"
    if secrets := contents.likely_secrets:
        yield f"Warning: packed what may hold secrets: {_some(secrets)}. Name it in .trainyardignore to leave it out"


def check_needed(spec: Json, contents: Contents) -> None:
    """Raise if the spec names a script or a requirements file that is not among the contents."""
    needed = [spec["script"]] if "script" in spec else []
    for line in spec.get("pip", []):
        with contextlib.suppress(ValueError):
            needed += shlex.split(line)[1:2] if line.startswith(("-r ", "--requirement ")) else []
    files = set(contents.files)
    for name in needed:
        if not posixpath.isabs(name) and "://" not in name and posixpath.normpath(name) not in files:
            if not (contents.folder / name).exists():
                raise TrainyardError(f"there is no {name} in {contents.folder}, the folder that is packed")
            outermost = _outermost_missing(name, contents)
            raise TrainyardError(
                f"{name} would not be packed: it is ignored, or lies outside {contents.folder}. "
                f"Add !{outermost} to .trainyardignore, or choose another --folder"
            )


def _outermost_missing(name: str, contents: Contents) -> str:
    """Return the outermost ignored folder above a file, else the file. As in git, ! must bring that folder back."""
    packed, path = {".", *(entry.name for entry in contents.entries)}, PurePosixPath(name)
    return next((f"{parent}/" for parent in reversed(path.parents) if str(parent) not in packed), name)


def _some(items: list[str]) -> str:
    return ", ".join(items[:5]) + (f" and {len(items) - 5:,} more" if len(items) > 5 else "")


def child_of(job: Json, kind: str, name: str) -> Json:
    """Return the head of a ConfigMap or a Secret that belongs to the job."""
    place = {"namespace": job["metadata"]["namespace"]} if "namespace" in job["metadata"] else {}
    metadata = {"name": name, **place, "labels": {names.JOB_LABEL: job["metadata"]["name"]}}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata}
