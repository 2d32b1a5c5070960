"""trainyard logs."""

from collections.abc import Iterable
from typing import Annotated

import typer

from trainyard.cli.options import FAILED, Context, JobName, Kubeconfig, Namespace, Store, connect, kept


def logs(
    name: JobName,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the job ends, across restarts.")] = False,
    rank: Annotated[
        int | None, typer.Option(metavar="N", help="Only this rank. Under a command and on Ray: this node.")
    ] = None,
    tail: Annotated[int, typer.Option(metavar="N", help="Begin N lines from each pod's end.", show_default=False)] = -1,
    attempt: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only this attempt.")] = None,
    store: Store = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Print the output of all ranks, merged."""
    from trainyard.cli.terminal.output import say
    from trainyard.cli.terminal.printers import LogPrinter, gap_warning
    from trainyard.client import Job, LogLine, Phase

    count = tail if tail >= 0 else None
    updates: Iterable[object]
    if store:
        found = kept(name, store, namespace, context, kubeconfig)
        job, updates = found.job, found.logs(attempt=attempt, rank=rank, tail=count)
    else:
        client = connect(namespace, context, kubeconfig)
        job, read = client.get(name), client.follow if follow else client.logs
        updates = read(name, rank=rank, tail=count, attempt=attempt)
    log_printer, printed = LogPrinter(job.spec, label=rank is None), False
    if follow and not store and job.status.phase in (Phase.PENDING, Phase.SUSPENDED):
        say(f"Waiting: {name} is {job.status.phase}. {job.status.message}")
    for update in updates:
        if isinstance(update, LogLine) and update.gap:
            log_printer.end_line()
            say(gap_warning(update))
            printed = True
        elif isinstance(update, LogLine):
            log_printer.add(update)
            printed = True
        elif isinstance(update, Job):
            job = update
    log_printer.end_line()
    if not printed and tail:
        say(f"No output: {name} is {job.status.phase}. {job.status.message}")
    if follow and job.status.phase == Phase.FAILED:
        raise typer.Exit(FAILED)
