"""trainyard stacks."""

from typing import Annotated

import typer

from trainyard.cli.options import Context, JobName, Kubeconfig, Local, Namespace, reach


def stacks(
    name: JobName,
    rank: Annotated[
        int | None, typer.Option("--rank", metavar="N", help="Only this rank. On Ray, a node rank.")
    ] = None,
    local: Local = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show where each rank stands in its Python code. The job goes on undisturbed."""
    from trainyard.cli.terminal.output import show
    from trainyard.client import debugging
    from trainyard.views.stacks import grouped

    for heading, text in grouped(debugging.stacks(reach(name, local, namespace, context, kubeconfig), rank)):
        show(heading, "cyan")
        show(text)
