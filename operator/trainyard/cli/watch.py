"""trainyard watch."""

import sys

import typer

from trainyard.cli.options import FAILED, Context, JobName, Kubeconfig, Namespace, Output, connect


def watch(
    name: JobName,
    output: Output = None,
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
    from trainyard.client import Phase
    from trainyard.client.manifests import yaml_text

    client, console = connect(namespace, context, kubeconfig), Console()
    printer = StatusPrinter(name, tell=show)
    explain = command(f"explain {name}", namespace, context, kubeconfig)
    if output:
        for status in client.watch(name):
            body = status.to_json()
            print(json.dumps(body) if output == "json" else f"---\n{yaml_text.dump([body]).rstrip()}", flush=True)
    elif sys.stdout.isatty() and not console.is_dumb_terminal:
        status = dashboard.run(client, name, console)
        if status.phase == Phase.FAILED:
            show(f"See why: {explain}")
    else:
        printer.conclude(status := printer.follow(client.follow(name, logs=False)), explain)
    if status.phase == Phase.FAILED:
        raise typer.Exit(FAILED)
