"""trainyard checkpoints, and finding the checkpoints that JOB|URI names."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from trainyard.cli.options import Context, Kubeconfig, Namespace, Output, Source, connect

if TYPE_CHECKING:
    from trainyard.client import Job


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
    from trainyard_checkpoint import JobError

    is_uri = "/" in source or source.startswith((".", "~"))
    try:
        uri = source if is_uri else _uri_of(connect(namespace, context, kubeconfig).get(source))
    except TrainyardError as error:
        if os.path.isdir(source):
            raise TrainyardError(f"{error}. For the folder, write ./{source}") from None
        raise
    try:
        yield uri
    except JobError as error:
        raise TrainyardError(error.message) from None


def _uri_of(job: "Job") -> str:
    from trainyard.client import TrainyardError
    from trainyard.client.kept.access import use_endpoint

    if not job.spec.checkpoint:
        raise TrainyardError(f"{job.name} has no checkpoint.uri, so it keeps no checkpoints")
    uri = job.spec.checkpoint.uri
    if "://" not in uri and not os.path.isdir(uri):
        advice = "Mount that volume here and give its path, or run this command in a pod that mounts it"
        raise TrainyardError(f"{job.name} saves to {uri}, a folder in its pods that this machine lacks. {advice}")
    if job.spec.s3 and job.spec.s3.endpoint and uri.startswith(("s3://", "s3a://")):
        use_endpoint(job.spec.s3.endpoint)
    return uri
