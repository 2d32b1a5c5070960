"""trainyard templates."""

from typing import Annotated

import typer

from trainyard.cli.options import Context, Kubeconfig, Namespace, Output, connect


def templates(
    names: Annotated[list[str], typer.Argument(metavar="[TEMPLATE...]", help="Show only these.")] = [],  # noqa: B006
    output: Output = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """List the templates that a job can name: its namespace's, and those of the operator's namespace.

    Set TRAINYARD_OPERATOR_NAMESPACE if that is not trainyard-system.
    """
    from trainyard.cli.terminal.output import say, show_documents, show_table
    from trainyard.client import TrainyardError
    from trainyard.views import tables

    found = connect(namespace, context, kubeconfig).templates()
    if found.unread:
        say(found.unread, "yellow")
    by_name, where = {body["metadata"]["name"]: body for body in found.manifests}, " or ".join(found.namespaces)
    if missing := [name for name in names if name not in by_name]:
        raise TrainyardError(f"there is no template {missing[0]} in the namespace {where}")
    bodies = [by_name[name] for name in names or by_name]
    if output:
        for body in bodies:
            body["metadata"].pop("managedFields", None)
        show_documents(bodies, output, as_list=len(names) != 1)
    elif bodies:
        show_table(tables.templates(bodies))
    else:
        say(f"No templates in the namespace {where}")
