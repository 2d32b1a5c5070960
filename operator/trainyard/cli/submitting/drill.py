"""Carrying out trainyard drill: the job runs twice in scratch places, the second time with a kill."""

import contextlib
import copy
import json
import shutil
import stat
import tempfile
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from trainyard.api.artifacts import Artifacts
from trainyard.api.model import Json
from trainyard.cli.options import FAILED
from trainyard.cli.submitting.flags import Flags, split
from trainyard.cli.submitting.inputs import JobInput, inputs_of
from trainyard.cli.terminal.output import say, show, show_documents
from trainyard.client import Client, LogLine, Phase, Status, TrainyardError
from trainyard.client.code import ignored
from trainyard.client.code.folder import scan
from trainyard.client.kept import scratch
from trainyard.client.manifests import checking
from trainyard.runtimes import stores
from trainyard.views import drills

UPLOAD_SECONDS = 25
"""For how long a finished job's pods may still write its history."""
ROUND_SECONDS = 5
"""The time that a drill allows for storing a set of artifacts once it is quiet."""
NO_STEPS = (
    "the program took fewer than two steps of a torch optimizer or a Checkpointer, so there is nothing to compare"
)


def run(flags: Flags) -> int:
    if flags.detach or flags.dry_run:
        raise TrainyardError("a drill follows its jobs to their end: leave out --detach and --dry-run")
    if len(inputs := inputs_of(flags)) > 1:
        raise TrainyardError(f"there are {len(inputs)} jobs, and a drill takes one")
    if not {"script", "module", "command", "trainer"} & inputs[0].manifest["spec"].keys():
        raise TrainyardError("an image's entrypoint cannot be drilled: give a script, module or command")
    say("Running the job without a fault")
    whole = _run_once(inputs[0], flags, {"end": flags.steps})
    if (middle := whole.middle_step) is None:
        raise TrainyardError(NO_STEPS)
    say(f"Running it again, with a kill after step {middle}")
    killed = _run_once(inputs[0], flags, {"end": flags.steps, "kill": middle, "rest": _rest_seconds(inputs[0])})
    if not (kill := killed.first("kill")):
        raise TrainyardError(f"the second run's first attempt did not reach step {middle}. Run the drill again")
    verdict = drills.judge(whole, killed, kill, cut_at=flags.steps)
    if flags.output:
        show_documents([json.loads(json.dumps({"exact": verdict.exact, **asdict(verdict)}))], flags.output)
    else:
        show("\n".join(drills.sentences(verdict)))
    return 0 if verdict.exact else FAILED


def _rest_seconds(job: JobInput) -> int:
    """Return the time in which the artifacts that a program has just written are stored, as a longer job's would be."""
    artifacts = job.manifest["spec"].get("artifacts")
    return Artifacts.model_validate(artifacts).quiet + ROUND_SECONDS if artifacts else 0


def _run_once(job: JobInput, flags: Flags, plan: Json) -> drills.Run:
    found, last_lines = drills.Run(), deque[str](maxlen=15)

    def on_line(line: str) -> None:
        if not found.take(line) and line.strip():
            last_lines.append(line.rstrip())

    status = (_run_here if flags.local else _run_on_cluster)(replace(job, manifest=_drilled(job, plan)), flags, on_line)
    if status.phase != Phase.SUCCEEDED:
        say("\n".join(last_lines))
        raise TrainyardError(f"the {'killed' if 'kill' in plan else 'unbroken'} run has failed: {status.message}")
    if status.attempt != 1 + ("kill" in plan):
        cause = status.last_failure.reason if status.last_failure else "none"
        raise TrainyardError(f"the run took {status.attempt} attempt(s), so it cannot be judged. Last fault: {cause}")
    return found


def _drilled(job: JobInput, plan: Json) -> Json:
    manifest = copy.deepcopy(job.manifest)
    spec = manifest["spec"]
    manifest["metadata"]["name"] = checking.fresh_name(f"drill-{manifest['metadata']['name'][:20]}")
    spec["env"] = [*spec.get("env", []), {"name": "TRAINYARD_DRILL", "value": json.dumps(plan)}]
    spec["restart"] = spec.get("restart", {}) | {"maxFailures": int("kill" in plan), "fatalExitCodes": []}
    for field in ("suspend", "ttlSecondsAfterFinished"):
        spec.pop(field, None)
    return manifest


def _move_results(spec: Json, place_for: Callable[[str], str]) -> list[str]:
    """Give the job's checkpoints and a trainer's output new places, and return those."""
    holders = [(spec.get("checkpoint", {}), "uri"), *((given, "output") for given in spec.get("trainer", {}).values())]
    moved = [(holder, key, place_for(holder[key])) for holder, key in holders if key in holder]
    for holder, key, place in moved:
        holder[key] = place
    return [place for _, _, place in moved]


def _run_here(job: JobInput, flags: Flags, on_line: Callable[[str], None]) -> Status:
    """Run in a copy of the files that a cluster would get, so that the program overwrites none of the user's."""
    from trainyard import local

    spec = job.manifest["spec"]
    with tempfile.TemporaryDirectory(prefix="drill-") as temporary:
        folder = Path(temporary, "code") if job.folder else None
        if job.folder and folder:
            _copy_packed(job.folder, folder)
        _move_results(spec, lambda _: f"{temporary}/results/")
        spec["store"] = f"{temporary}/store"
        try:
            return local.run(
                job.manifest, folder, lambda _: None, _warn, lambda _, line: on_line(line.decode(errors="replace"))
            )
        except ValueError as error:
            raise TrainyardError(str(error)) from None


def _copy_packed(source: Path, target: Path) -> None:
    target.mkdir()
    contents = scan(source)
    if hidden := ignored.describe(contents):
        say(f"As on a cluster, ignore rules leave out: {hidden}")
    for entry in contents.entries:
        if stat.S_ISDIR(entry.mode):
            (target / entry.name).mkdir()
        elif entry.link:
            (target / entry.name).symlink_to(entry.link)
        else:
            shutil.copy2(source / entry.name, target / entry.name)


def _run_on_cluster(job: JobInput, flags: Flags, on_line: Callable[[str], None]) -> Status:
    metadata = job.manifest["metadata"]
    places = _move_results(job.manifest["spec"], lambda place: f"{place.rstrip('/')}/{metadata['name']}/")
    if job.manifest["spec"].get("store") == stores.NONE:  # the clean-up reaches the storage through the store
        del job.manifest["spec"]["store"]
    client = Client(metadata.get("namespace"), flags.context, flags.kubeconfig)
    sync = split(flags.sync_secrets)
    created = client.submit(job.manifest, folder=job.folder, code_store=flags.code_store, sync_secrets=sync, say=say)
    say(f"Created {created.name} in namespace {created.namespace}")
    with contextlib.ExitStack() as stack:
        stack.callback(_clean_up, client, created.name, places)
        for update in client.follow(created.name):
            if isinstance(update, LogLine):
                on_line(str(update))
        return client.get(created.name).status


def _clean_up(client: Client, name: str, places: list[str]) -> None:
    job, due = client.get(name), time.monotonic() + UPLOAD_SECONDS
    while job.status.finished and time.monotonic() < due and not all(p.ended for p in client.pods(name)):
        time.sleep(0.2)
    client.delete(name)
    history = [store] if (store := job.status.store) and not store.startswith(tuple(places)) else []
    for place in places + history:
        if problem := scratch.remove(place, job):
            say(f"Warning: delete {place} yourself, since this machine cannot: {problem}")


def _warn(reason: str, message: str, warning: bool) -> None:
    if warning and reason != "Killed":
        say(f"Warning: {message}")
