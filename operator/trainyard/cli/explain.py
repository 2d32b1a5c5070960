"""trainyard explain."""

from trainyard.cli.options import Context, JobName, Kubeconfig, Namespace, Output, connect


def explain(
    name: JobName,
    output: Output = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Say why a job waits or failed, and what to try."""
    from trainyard.cli.terminal.explanation import lines
    from trainyard.cli.terminal.output import show, show_documents
    from trainyard.views import explanation

    found = explanation.gather(connect(namespace, context, kubeconfig), name)
    if output:
        show_documents([found.to_json()], output)
    else:
        for line, colour in lines(found):
            show(line, colour)
