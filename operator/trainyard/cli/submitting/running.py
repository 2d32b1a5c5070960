"""Carrying out trainyard submit: as a dry run, on this machine or on the cluster."""

import contextlib
import sys
from pathlib import Path

from trainyard.api.model import Json
from trainyard.cli.options import FAILED, INTERRUPTED
from trainyard.cli.submitting import warm
from trainyard.cli.submitting.flags import Flags, split, warnings
from trainyard.cli.submitting.inputs import JobInput, inputs_of
from trainyard.cli.terminal.output import say, show, show_documents
from trainyard.cli.terminal.printers import LogPrinter, StatusPrinter, command
from trainyard.client import Client, Job, Phase, Spec, Status, TrainyardError, templates
from trainyard.client.code import ignored
from trainyard.client.code.folder import scan
from trainyard.client.submitting import replacing, submission

APPLY_BYTES = 250_000
"""The largest ConfigMap for client-side apply, which copies an object into an annotation of at most 256 KiB."""
LOCAL_ENTRIES = 5_000
"""A local run packs nothing, so it gives up scanning a folder that has more entries than this."""
KEEPS_NOTHING = (
    "Files that the program writes will go with its pods. To keep them, add --artifacts FOLDER, or --checkpoint URI "
    "with --auto-resume"
)


def run(flags: Flags) -> int:
    inputs = inputs_of(flags)
    for warning in warnings(flags):
        say(warning)
    for folder in dict.fromkeys(job_input.folder for job_input in inputs if job_input.folder and flags.local):
        _say_what_a_cluster_would_lack(folder)
    if flags.on:
        return warm.run(inputs, flags)
    if flags.dry_run:
        show_documents([document for job_input in inputs for document in _dry_run(job_input, flags)], flags.output)
        return 0
    results = _run_locally(inputs, flags) if flags.local else _run_on_cluster(inputs, flags)
    return FAILED if any(status.phase == Phase.FAILED for status in results) else 0


def _say_what_a_cluster_would_lack(folder: Path) -> None:
    """Name the ignored files, which a local run sees, so that its success does not mislead."""
    with contextlib.suppress(TrainyardError):
        if hidden := ignored.describe(scan(folder, LOCAL_ENTRIES)):
            say(f"On a cluster, ignore rules would leave out: {hidden}")


def _dry_run(job_input: JobInput, flags: Flags) -> list[Json]:
    from trainyard.client.manifests import admission  # its CEL library is slow to import

    try:
        admission.admit(job_input.manifest)
    except ValueError as error:
        raise TrainyardError(str(error)) from None
    if (name := job_input.manifest["metadata"]["name"]).endswith("-") and not flags.local:
        raise TrainyardError(f"metadata.name is {name!r}, but on a cluster it must end with a letter or a digit")
    folder = None if flags.local else job_input.folder
    with submission.prepare(job_input.manifest, folder, flags.code_store, split(flags.sync_secrets), say) as prepared:
        if prepared.upload:
            say("Warning: a dry run uploads nothing, so code.uri may not exist")
        if prepared.secrets:
            say(f"Warning: a dry run neither reads nor prints the Secrets {', '.join(prepared.secrets)}")
        if prepared.config_map and len(str(prepared.config_map)) > APPLY_BYTES:
            say("A ConfigMap of this size needs kubectl create, or kubectl apply --server-side")
        job = prepared.job if flags.local else _with_template(prepared.job, flags)
        return [*filter(None, [prepared.config_map]), job]


def _with_template(manifest: Json, flags: Flags) -> Json:
    """Return the manifest with its template merged in. A dry run needs no cluster, so it does without one too."""
    if not (name := manifest["spec"].get("template")):
        return manifest
    try:
        template = Client(manifest["metadata"].get("namespace"), flags.context, flags.kubeconfig).template(name)
    except TrainyardError as error:
        say(f"Warning: the template {name} is not merged in: {error}")
        return manifest
    spec = templates.merged_into(manifest["spec"], template)
    say(f"Merged in generation {template.generation} of the template {template.title}")
    return manifest | {"spec": spec}


def _printer(name: str, spec: Spec, flags: Flags) -> StatusPrinter:
    """Return the job's printer. With -o, logs go to standard error, so that standard output holds only the job."""
    return StatusPrinter(name, LogPrinter(spec, sys.stderr.buffer if flags.output else None))


def _run_locally(inputs: list[JobInput], flags: Flags) -> list[Status]:
    ended = [(job_input, _run_here(job_input, flags)) for job_input in inputs]
    if flags.output:
        show_documents([job_input.manifest | {"status": status.to_json()} for job_input, status in ended], flags.output)
    return [status for _, status in ended]


def _run_here(job_input: JobInput, flags: Flags) -> Status:
    from trainyard import local

    name = job_input.manifest["metadata"]["name"]
    printer = _printer(name, Spec.model_validate(job_input.manifest["spec"]), flags)
    folder = None if "code" in job_input.manifest["spec"] else (job_input.folder or Path()).resolve()
    if (
        folder
        and (folder / "requirements.txt").is_file()
        and job_input.folder
        and not job_input.manifest["spec"].get("pip")
    ):
        say(submission.REQUIREMENTS_UNUSED)
    if flags.replace:
        replacing.make_way_locally(job_input.manifest)
    try:
        status = local.run(job_input.manifest, folder, printer.status, printer.event, printer.output)
    except ValueError as error:
        raise TrainyardError(str(error)) from None
    except KeyboardInterrupt:
        printer.flush()
        say(f"Stopped {name}")
        raise
    printer.conclude(status, None)
    return status


def _run_on_cluster(inputs: list[JobInput], flags: Flags) -> list[Status]:
    created = []
    for job_input in inputs:
        client = Client(job_input.manifest["metadata"].get("namespace"), flags.context, flags.kubeconfig)
        sync = split([*flags.sync_secrets, *job_input.sync_secrets])
        job = client.submit(
            job_input.manifest,
            folder=job_input.folder,
            code_store=flags.code_store,
            sync_secrets=sync,
            say=say,
            copy_code=flags.rerun,
            replace=flags.replace,
        )
        synced = f", with your credentials for {' and '.join(sync)}" if sync else ""
        say(f"Created {job.name} in namespace {job.namespace}{synced}")
        if _keeps_nothing(job_input.manifest["spec"]):
            say(KEEPS_NOTHING)
        created.append((client, job, job_input.manifest["metadata"].get("namespace")))
    results = [] if flags.detach else [_follow(client, job, namespace, flags) for client, job, namespace in created]
    if flags.output:
        show_documents([client.manifest(job.name) for client, job, _ in created], flags.output)
    elif flags.detach:
        show("\n".join(job.name for _, job, _ in created))
    return results


def _keeps_nothing(spec: Json) -> bool:
    """Return whether the spec names no place at all, of ours or of the program's own, to which results could go."""
    places = {"artifacts", "checkpoint", "volumes", "podTemplate", "trainer", "ray", "interactive"}
    return not places & spec.keys() and "://" not in " ".join([*spec.get("command", []), *spec.get("args", [])])


def _follow(client: Client, job: Job, namespace: str | None, flags: Flags) -> Status:
    printer = _printer(job.name, job.spec, flags)
    logs, explain, delete = (
        command(f"{verb} {job.name}", namespace, flags.context, flags.kubeconfig)
        for verb in ("logs -f", "explain", "delete")
    )
    try:
        status = printer.follow(client.follow(job.name))
    except KeyboardInterrupt:
        printer.flush()
        say(f"\nDetached. {job.name} goes on.\n  Follow it: {logs}\n  End it:    {delete}")
        sys.exit(INTERRUPTED)
    printer.conclude(status, explain)
    return status
