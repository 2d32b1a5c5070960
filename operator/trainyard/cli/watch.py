"""trainyard watch."""

import shlex
import sys

import typer

from trainyard.cli.options import FAILED, Context, JobName, Kubeconfig, Namespace, Output, Store, connect


def watch(
    name: JobName,
    output: Output = None,
    store: Store = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show progress, loss, ranks and restarts, live.

    In a pipe it prints a line for each change, and with -o each status. The exit code is the job's result.
    """
    import json

    from rich.console import Console

    from trainyard.cli.terminal import dashboard
    from trainyard.cli.terminal.output import show
    from trainyard.cli.terminal.printers import StatusPrinter, command
    from trainyard.client import KeptJob, Phase
    from trainyard.client.manifests import yaml_text

    console, printer = Console(), StatusPrinter(name, tell=show)
    explain = command(f"explain {name}", namespace, context, kubeconfig)
    explain += f" --store {shlex.quote(store)}" if store else ""
    source = KeptJob.find(store, name, namespace) if store else connect(namespace, context, kubeconfig)
    if output:
        for status in [source.job.status] if isinstance(source, KeptJob) else source.watch(name):
            body = status.to_json()
            print(json.dumps(body) if output == "json" else f"---\n{yaml_text.dump([body]).rstrip()}", flush=True)
    elif sys.stdout.isatty() and not console.is_dumb_terminal:
        status = (
            dashboard.show_kept(source, console)
            if isinstance(source, KeptJob)
            else dashboard.run(source, name, console)
        )
        if status.phase == Phase.FAILED:
            show(f"See why: {explain}")
    else:
        status = printer.follow([source.job] if isinstance(source, KeptJob) else source.follow(name, logs=False))
        if status.finished:
            printer.conclude(status, explain)
    if status.phase == Phase.FAILED:
        raise typer.Exit(FAILED)
