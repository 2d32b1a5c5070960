"""trainyard scale."""

from typing import Annotated

import typer

from trainyard.cli.options import Context, JobName, Kubeconfig, Namespace, connect


def scale(
    name: JobName,
    nodes: Annotated[int, typer.Option("--nodes", metavar="N", min=1, help="The pods that are to train.")],
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Change a job's number of nodes. A job that is not elastic saves, and starts again in new pods."""
    from trainyard.cli.terminal.output import show
    from trainyard.views.summaries import counted

    connect(namespace, context, kubeconfig).scale(name, nodes)
    show(f"{name} now asks for {counted(nodes, 'node')}")
