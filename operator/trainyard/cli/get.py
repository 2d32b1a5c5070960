"""trainyard get."""

from pathlib import Path
from typing import Annotated

import typer

from trainyard.cli.options import Context, JobName, Kubeconfig, Namespace, Store, kept


def get(
    name: JobName,
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: the job's name.")] = None,
    all_newer: Annotated[bool, typer.Option("--all-newer", help="Also what earlier attempts left unfinished.")] = False,
    store: Store = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Fetch a job's artifacts and its output."""

    from rich.filesize import decimal

    from trainyard.cli.terminal.output import say
    from trainyard.client import TrainyardError
    from trainyard.client.kept.download import NEWER
    from trainyard.views.summaries import counted

    found, folder = kept(name, store, namespace, context, kubeconfig), folder or Path(name)
    fetched = found.download(folder.expanduser(), all_newer)
    for sentence in fetched.left_out:
        say(f"Warning: {sentence}")
    if files := fetched.artifacts + fetched.output:
        size = decimal(sum(file.stat().st_size for file in files))
        say(f"Fetched {counted(len(files), 'file')} of {size} into {folder}")
    if fetched.newer:
        say(f"{folder / NEWER} has {counted(len(fetched.newer), 'file')} of no whole set, which may be cut short")
    if not (files or fetched.newer):
        advice = "" if found.job.spec.artifacts else " Name the files to keep with --artifacts"
        raise TrainyardError(f"{name} is {found.job.status.phase}, and has stored no artifacts and no output.{advice}")
