"""trainyard resume."""

from trainyard.cli.options import Context, JobNames, Kubeconfig, Namespace, connect, each


def resume(
    names: JobNames, namespace: Namespace = None, context: Context = None, kubeconfig: Kubeconfig = None
) -> None:
    """Let suspended jobs go on."""
    from trainyard.cli.terminal.output import show

    client = connect(namespace, context, kubeconfig)
    for name in each(names, client.resume):
        show(f"{name} resumed")
