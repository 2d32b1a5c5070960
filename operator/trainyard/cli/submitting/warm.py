"""Carrying out trainyard submit --on, which runs the folder's present code on a warm cluster."""

import contextlib
from pathlib import Path

from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.cli.options import FAILED
from trainyard.cli.submitting.flags import Flags, split
from trainyard.cli.submitting.inputs import PROGRAMS, JobInput
from trainyard.cli.terminal.output import say
from trainyard.cli.terminal.printers import LogPrinter, StatusPrinter, command
from trainyard.client import Client, TrainyardError
from trainyard.client.calls import attaching, scripts
from trainyard.client.calls.code import Code
from trainyard.client.calls.session import Session
from trainyard.client.manifests import checking
from trainyard.client.submitting import submission


def run(inputs: list[JobInput], flags: Flags) -> int:
    if len(inputs) > 1:
        raise TrainyardError(f"there are {len(inputs)} jobs, and a warm cluster runs one at a time")
    [job_input] = inputs
    manifest, variables = _cluster_for(job_input.manifest, flags)
    spec, code = Spec.model_validate(job_input.manifest["spec"], extra="ignore"), Code(job_input.folder, flags.local)
    code.look()
    if job_input.folder and not flags.local:
        submission.check_needed(job_input.manifest["spec"], code.contents)
    if flags.local:
        access = attaching.locally(manifest, job_input.folder or Path(), flags.replace)
    else:
        client = Client(manifest["metadata"].get("namespace") or flags.namespace, flags.context, flags.kubeconfig)
        access = client.warm_access(manifest, split(flags.sync_secrets), flags.replace, say)
    session = Session(access, code, spec.pip, say)
    printer = StatusPrinter(access.name, LogPrinter(session.job.spec))

    def show(node: int | None, rank: int | None, _: int, data: bytes) -> None:
        for line in data.splitlines(keepends=True):
            printer.output(node or 0, line if rank is None else b"[rank %d] " % rank + line)

    with contextlib.ExitStack() as stack:
        stack.callback(session.disconnect)
        stack.callback(printer.flush)
        ending = scripts.run(session, spec, variables, show)
    if ending:
        say(f"{ending.reason}: {ending.message}", "red")
    where = f"{access.name} --local" if flags.local else access.name
    shell = command(f"shell {where}", None if flags.local else flags.namespace, flags.context, flags.kubeconfig)
    idle = session.job.spec.interactive and session.job.spec.interactive.idle_limit
    say(f"{'Failed' if ending else 'Done'}. The pods stay until they have been idle for {idle} s. Enter one: {shell}")
    return FAILED if ending else 0


def _cluster_for(manifest: Json, flags: Flags) -> tuple[Json, dict[str, str]]:
    """Return the manifest of a cluster that can run this job, and the plain variables, which belong to the run."""
    whole = Spec.model_validate(manifest["spec"], extra="ignore")
    if not (whole.trainer or whole.script or whole.module or whole.command):
        raise TrainyardError("a warm cluster cannot run an image's entrypoint: give it as --command")
    if whole.code:
        raise TrainyardError("--on sends a folder, and this manifest has code of its own: add --folder DIR")
    spec = {key: value for key, value in manifest["spec"].items() if key not in PROGRAMS}
    spec["interactive"] = {"idleSeconds": flags.idle} if flags.idle else {}
    if whole.trainer:
        spec["runtime"] = "Ray" if whole.uses_ray else "PyTorch"
    own = (
        [] if whole.uses_ray else [v for v in spec.get("env", []) if _is_plain(v)]
    )  # Ray's workers are older than a run
    if lasting := [variable for variable in spec.pop("env", []) if variable not in own]:
        spec["env"] = lasting
    variables = {variable["name"]: variable["value"].replace("$$", "$") for variable in own}
    return checking.job_manifest(manifest | {"spec": spec}, flags.on), variables


def _is_plain(variable: Json) -> bool:
    """Return whether a variable's value is known here, and needs neither a Secret nor another variable."""
    return "value" in variable and "$(" not in variable["value"].replace("$$", "")
