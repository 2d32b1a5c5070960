"""Working out which jobs a submit command means, and which folder goes with each."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from trainyard.api import names
from trainyard.api.model import Json
from trainyard.cli.submitting import rerun
from trainyard.cli.submitting.flags import Flags, apply
from trainyard.cli.terminal.output import say
from trainyard.client import TrainyardError
from trainyard.client.manifests import checking, reading
from trainyard.client.submitting.successor import successor
from trainyard.runtimes.environment import literal

PROGRAMS = ("trainer", "script", "module", "command", "args")


@dataclass(frozen=True, slots=True)
class JobInput:
    """One job to submit: its manifest, and the folder to pack as its code, if any."""

    manifest: Json
    folder: Path | None
    sync_secrets: tuple[str, ...] = ()
    """Credentials to copy beyond those that the flags name."""


def inputs_of(flags: Flags) -> list[JobInput]:
    if flags.rerun:
        inputs = [_from_job(flags)]
    else:
        inputs = [job_input for file in flags.files for job_input in _from_file(flags, file)] or [_from_words(flags)]
    if flags.name and len(inputs) > 1:
        raise TrainyardError(f"there are {len(inputs)} jobs, and --name can name only one")
    for job_input in inputs:
        spec, metadata = job_input.manifest["spec"], job_input.manifest["metadata"]
        apply(flags, spec)
        if flags.requirement:
            files = [
                _inside(file, job_input.folder) or file if job_input.folder else file for file in flags.requirement
            ]
            spec["pip"] = [*spec.get("pip", []), *(f"-r {shlex.quote(file)}" for file in files)]
        if flags.namespace and metadata.setdefault("namespace", flags.namespace) != flags.namespace:
            raise TrainyardError(f"the manifest is for the namespace {metadata['namespace']}, not {flags.namespace}")
        checking.check(spec, strict=flags.dry_run or flags.local)
    return inputs


def _from_words(flags: Flags) -> JobInput:
    folder = None if flags.no_code else flags.folder or Path()
    if flags.module or flags.command:
        spec, stem = _program(flags), flags.module or Path.cwd().name
    elif len(flags.words) > flags.passed_on:
        script, folder = _locate(flags.words[0], folder, flags)
        spec, stem = {"script": script} | _arguments(flags.words[1:]), Path(script).stem
    else:
        raise TrainyardError("nothing to run: name a script, or give -f FILE, -m MODULE or --command -- WORDS")
    manifest = {"apiVersion": names.API_VERSION, "kind": names.KIND, "spec": spec}
    return JobInput(checking.job_manifest(manifest, flags.name or checking.fresh_name(stem)), folder)


def _from_job(flags: Flags) -> JobInput:
    if flags.files or len(flags.words) != flags.passed_on + 1:
        raise TrainyardError("name one job to go on from, and put new arguments after --")
    old = rerun.old_job(flags.words[0], flags)
    manifest, synced = successor(old, flags.name)
    given = _from_manifest(manifest, replace(flags, words=flags.words[1:], no_code=not flags.folder), Path())
    return replace(given, sync_secrets=() if flags.local else synced)


def _program(flags: Flags) -> Json:
    if flags.module:
        return {"module": flags.module} | _arguments(flags.words)
    if not flags.words:
        raise TrainyardError("--command needs the command after --, as in --command -- torchrun train.py")
    return {"command": [literal(word) for word in flags.words]}


def _arguments(words: Sequence[str]) -> Json:
    return {"args": [literal(word) for word in words]} if words else {}


def _locate(script: str, folder: Path | None, flags: Flags) -> tuple[str, Path | None]:
    """Return the script's name within the folder to pack, and that folder. A script elsewhere brings its own."""
    if script.endswith((".yaml", ".yml", ".json")):
        raise TrainyardError(f"{script} looks like a manifest: submit it with -f {shlex.quote(script)}")
    if script.endswith((".sh", ".ipynb")):
        raise TrainyardError(f"{script} is not a Python script: run other programs with --command -- WORDS")
    if folder is None:
        return script, None
    if name := _inside(script, folder):
        return name, folder
    if not os.path.isfile(script):
        advice = ". If the image has it, add --no-code" if flags.image else ""
        raise TrainyardError(f"there is no file {script}{advice}")
    if flags.folder:
        raise TrainyardError(f"{script} lies outside --folder {folder}")
    return Path(script).name, Path(script).parent


def _inside(file: str, folder: Path) -> str | None:
    """Return the file's path relative to the folder, or None if the folder does not hold it."""
    for path in (Path(file), folder / file):
        real = path.parent.resolve() / path.name
        if real.is_file() and real.is_relative_to(folder.resolve()):
            return real.relative_to(folder.resolve()).as_posix()
    return None


def _from_file(flags: Flags, file: str) -> list[JobInput]:
    if len(flags.words) > flags.passed_on:
        raise TrainyardError(f"give a script or -f, not both. If {flags.words[0]} is an argument, put it after --")
    documents = reading.read_manifests(file)
    jobs = [document for document in documents if document["kind"] == names.KIND]
    others = ", ".join(reading.title(document) for document in documents if document["kind"] != names.KIND)
    if not jobs:
        raise TrainyardError(f"{file} holds no TrainingJob, only {others}. trainyard import converts other jobs")
    if others:
        say(f"Warning: skipped {others}. Create what the job needs with kubectl apply")
    return [_from_manifest(checking.job_manifest(job, flags.name), flags, Path(file).parent) for job in jobs]


def _from_manifest(manifest: Json, flags: Flags, beside: Path) -> JobInput:
    spec = manifest["spec"]
    if flags.module or flags.command:
        spec = manifest["spec"] = {key: value for key, value in spec.items() if key not in PROGRAMS} | _program(flags)
    else:
        spec |= _arguments(flags.words)
    if flags.folder:
        spec.pop("code", None)
        return JobInput(manifest, flags.folder)
    script = spec.get("script")
    if flags.no_code or not script or script.startswith("/") or "code" in spec or "image" in spec:
        return JobInput(manifest, None)
    return JobInput(manifest, beside if (beside / script).is_file() and not Path(script).is_file() else Path())
