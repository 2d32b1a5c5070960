"""trainyard shell."""

import sys
from typing import Annotated

import typer

from trainyard.cli.options import Context, JobName, Kubeconfig, Local, Namespace, reach


def shell(
    name: JobName,
    words: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Run this, not a shell.")] = None,
    rank: Annotated[int, typer.Option("--rank", metavar="N", help="Under a command and on Ray, a node rank.")] = 0,
    local: Local = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Open a shell in a rank's pod, with that rank's variables and in its working directory."""
    from trainyard.client import debugging

    access, tty = reach(name, local, namespace, context, kubeconfig), sys.stdin.isatty() and sys.stdout.isatty()
    raise typer.Exit(debugging.shell(access, rank, words or [], tty))
