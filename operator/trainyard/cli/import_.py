"""trainyard import."""

from typing import Annotated

import typer

from trainyard.cli.options import Output


def import_jobs(
    file: Annotated[str, typer.Argument(metavar="FILE", help="YAML or JSON, or - for standard input.")],
    output: Output = None,
) -> None:
    """Convert a PyTorchJob, TrainJob or RayJob.

    The TrainingJob goes to standard output, and each field that was not carried over is named on standard error.
    """
    from trainyard.cli.terminal.output import say, show_documents
    from trainyard.client import TrainyardError, importing
    from trainyard.client.manifests.reading import read_manifests, title

    documents, converted, errors = read_manifests(file), [], []
    if not any(document["kind"] in importing.KINDS for document in documents):
        kinds = ", ".join(sorted(importing.KINDS))
        raise TrainyardError(f"{file} holds none of {kinds}, only {', '.join(map(title, documents))}")
    for document in documents:
        if document["kind"] not in importing.KINDS:
            say(f"{title(document)}: skipped")
            continue
        try:
            result = importing.convert(document)
        except ValueError as error:
            errors.append(f"{title(document)}: {error}")
            continue
        converted.append(result.manifest)
        for line in result.dropped:
            say(f"{title(document)}: not carried over as it was: {line}", "yellow")
    if converted:
        show_documents(converted, output)
    if errors:
        raise TrainyardError("; ".join(errors))
