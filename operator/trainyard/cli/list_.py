"""trainyard list."""

import time
from enum import StrEnum
from typing import Annotated

import typer

from trainyard.cli.options import Context, JobNames, Kubeconfig, Namespace, Store, connect


class Format(StrEnum):
    JSON = "json"
    YAML = "yaml"
    WIDE = "wide"
    NAME = "name"


def list_jobs(
    names: JobNames = [],  # noqa: B006
    all_namespaces: Annotated[bool, typer.Option("--all-namespaces", "-A", help="Of every namespace.")] = False,
    output: Annotated[Format | None, typer.Option("--output", "-o", help="Print this format.")] = None,
    store: Store = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """List jobs, the oldest first."""
    from trainyard.cli.terminal.output import say, show, show_documents, show_table
    from trainyard.client.kept import jobs as kept_jobs
    from trainyard.client.records import parse_job
    from trainyard.views import tables

    if store:
        all_namespaces = all_namespaces or not namespace
        bodies = kept_jobs.manifests_in(store, None if all_namespaces else namespace)
        bodies = [body for body in bodies if not names or body["metadata"].get("name") in names]
    else:
        client = connect(namespace, context, kubeconfig)
        bodies = [client.manifest(name) for name in names] if names else client.manifests(all_namespaces)
        namespace = client.namespace
    if output in (Format.JSON, Format.YAML):
        for body in bodies:
            body["metadata"].pop("managedFields", None)
        show_documents(bodies, output, as_list=len(names) != 1)
    elif not bodies:
        say("No jobs" if all_namespaces else f"No jobs in namespace {namespace}")
    elif output == Format.NAME:
        show("\n".join(body["metadata"]["name"] for body in bodies))
    else:
        table = tables.jobs(map(kept_jobs.parsed if store else parse_job, bodies), time.time())
        table = table if all_namespaces else table.without("NAMESPACE")
        show_table(table if output == Format.WIDE else table.without("MESSAGE").without("DIFFERS"))
