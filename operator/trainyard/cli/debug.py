"""trainyard debug."""

from typing import Annotated

import typer

from trainyard.cli.options import Context, JobName, Kubeconfig, Local, Namespace, reach

ABOUT_RANK = "Attach to this rank, and leave the others waiting. Default: the lowest, and the others go on."


def debug(
    name: JobName,
    rank: Annotated[int | None, typer.Option("--rank", metavar="N", help=ABOUT_RANK)] = None,
    local: Local = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Attach to pdb in a rank that waits at breakpoint()."""
    from trainyard.cli.terminal.output import say
    from trainyard.client import debugging

    raise typer.Exit(debugging.debug(reach(name, local, namespace, context, kubeconfig), rank, say))
