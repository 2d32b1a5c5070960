"""trainyard delete."""

from trainyard.cli.options import Context, JobNames, Kubeconfig, Namespace, connect, each


def delete(
    names: JobNames, namespace: Namespace = None, context: Context = None, kubeconfig: Kubeconfig = None
) -> None:
    """Delete jobs, with their pods, logs and uploaded code. Checkpoints stay."""
    from trainyard.cli.terminal.output import show

    client = connect(namespace, context, kubeconfig)
    for name in each(names, client.delete):
        show(f"{name} deleted")
