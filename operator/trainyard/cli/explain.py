"""trainyard explain."""

from trainyard.cli.options import Context, JobName, Kubeconfig, Namespace, Output, Store, connect, kept


def explain(
    name: JobName,
    output: Output = None,
    store: Store = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Say why a job waits or failed, and what to try."""
    from trainyard.cli.terminal.explanation import lines
    from trainyard.cli.terminal.output import show, show_documents
    from trainyard.views import explanation

    if store:
        found = explanation.gather_kept(kept(name, store, namespace, context, kubeconfig))
    else:
        found = explanation.gather(connect(namespace, context, kubeconfig), name)
    if output:
        show_documents([found.to_json()], output)
    else:
        for line, colour in lines(found):
            show(line, colour)
