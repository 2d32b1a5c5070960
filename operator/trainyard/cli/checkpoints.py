"""trainyard checkpoints, and finding the checkpoints that JOB|URI names."""

import contextlib
import os
from collections.abc import Iterator

from trainyard.cli.options import Context, Kubeconfig, Namespace, Output, Source, connect


def checkpoints(
    source: Source,
    output: Output = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """List the steps, sizes and parts of a job's checkpoints."""
    from trainyard.cli.terminal.output import say, show_documents, show_table
    from trainyard.views import tables
    from trainyard_checkpoint.reading.catalog import Catalog

    with located(source, namespace, context, kubeconfig) as uri:
        found = Catalog(uri).summaries()
    if output:
        show_documents([{"checkpoints": [summary._asdict() for summary in found]}], output)
        return
    show_table(tables.checkpoints(found))
    for summary in found:
        if summary.problem:
            say(f"Warning: {summary.problem}")


@contextlib.contextmanager
def located(source: str, namespace: str | None, context: str | None, kubeconfig: str | None) -> Iterator[str]:
    """Yield the checkpoint location that JOB|URI names, and turn an error in reading it into a TrainyardError."""
    from trainyard.client import TrainyardError
    from trainyard.client.kept.files import checkpoint_uri
    from trainyard_checkpoint import JobError

    is_uri = "/" in source or source.startswith((".", "~"))
    try:
        uri = source if is_uri else checkpoint_uri(connect(namespace, context, kubeconfig).get(source))
    except TrainyardError as error:
        if os.path.isdir(source):
            raise TrainyardError(f"{error}. For the folder, write ./{source}") from None
        raise
    try:
        yield uri
    except JobError as error:
        raise TrainyardError(error.message) from None
