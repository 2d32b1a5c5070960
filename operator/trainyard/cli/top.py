"""trainyard top."""

from trainyard.cli.options import Context, JobName, Kubeconfig, Local, Namespace, Store, kept, reach


def top(
    name: JobName,
    local: Local = False,
    store: Store = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show each rank's cores, memory, GPU and time spent waiting for the others."""
    from trainyard.api.model import timestamp
    from trainyard.cli.terminal.output import say, show_table
    from trainyard.client import KeptJob, Refused, TrainyardError, debugging
    from trainyard.views import usage

    if store:
        history = kept(name, store, namespace, context, kubeconfig)
    else:
        job = (access := reach(name, local, namespace, context, kubeconfig)).job()
        try:
            if not (job.status.finished or job.spec.suspend):
                return show_table(usage.table(debugging.usage(access), job.status))
        except Refused:  # whoever may not exec into the pods may still read the history
            if not job.status.store:
                raise
        history = KeptJob.of(job)
    if not (found := usage.latest(history.last_usage())):
        raise TrainyardError(f"the history of {name} has no measurements. The first is taken after 10 s")
    say(f"From the history, as of {timestamp(max(use.time for use in found))}")
    return show_table(usage.table(found, history.job.status))
