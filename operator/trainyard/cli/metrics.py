"""trainyard metrics."""

from enum import StrEnum
from typing import Annotated

import typer

from trainyard.cli.options import Context, JobNames, Kubeconfig, Namespace, Store, kept


class Format(StrEnum):
    CSV = "csv"
    JSON = "json"


def metrics(
    names: JobNames,
    output: Annotated[Format | None, typer.Option("--output", "-o", help="Print this format.")] = None,
    store: Store = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Print every reported step of jobs, with one row for each job and step."""
    import csv
    import json
    import sys

    from trainyard.cli.terminal.output import say, show_table
    from trainyard.views import metric_tables

    found = {name: kept(name, store, namespace, context, kubeconfig).metrics() for name in names}
    for name in (name for name, rows in found.items() if not rows):
        say(f"{name} has reported nothing. A program reports with trainyard_agent.report(), or through --log-pattern")
    if output == Format.JSON:
        print("[" + ",\n ".join(map(json.dumps, metric_tables.documents(found))) + "]")
    elif output == Format.CSV:
        csv.writer(sys.stdout, lineterminator="\n").writerows(metric_tables.for_spreadsheets(found))
    elif any(found.values()):
        show_table(metric_tables.table(found))
