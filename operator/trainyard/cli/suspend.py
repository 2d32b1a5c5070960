"""trainyard suspend."""

from typing import Annotated

import typer

from trainyard.cli.options import Context, JobNames, Kubeconfig, Namespace, connect, each


def suspend(
    names: JobNames,
    wait: Annotated[bool, typer.Option("--wait", help="Return only when the pods are gone.")] = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Have jobs save, stop and give their pods back."""
    from trainyard.cli.terminal.output import show
    from trainyard.client import Phase

    client = connect(namespace, context, kubeconfig)
    for name in each(names, client.suspend):
        if not wait:
            show(f"{name} is being suspended")
    for name in names if wait else ():
        phase = next(s.phase for s in client.watch(name) if s.phase == Phase.SUSPENDED or s.finished)
        show(f"{name} {phase.lower()}")
