"""trainyard import."""

from typing import Annotated

import typer

from trainyard.cli.options import Output


def import_jobs(
    file: Annotated[str, typer.Argument(metavar="FILE", help="YAML or JSON, or - for standard input.")],
    output: Output = None,
) -> None:
    """Convert a PyTorchJob, TrainJob, RayJob or Kubeflow runtime.

    Jobs become TrainingJobs and runtimes become TrainingTemplates, on standard output. Each field that was not
    carried over is named on standard error.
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
    for document, result in importing.convert_all([each for each in documents if each["kind"] in importing.KINDS]):
        if isinstance(result, ValueError):
            errors.append(f"{title(document)}: {result}")
            continue
        converted.append(result.manifest)
        for line in result.dropped:
            say(f"{title(document)}: not carried over as it was: {line}", "yellow")
        for note in result.notes:
            say(f"{title(document)}: {note}")
    if converted:
        show_documents(converted, output)
    if errors:
        raise TrainyardError("; ".join(errors))
