"""Writing to the terminal or a pipe. Results go to standard output, and remarks to standard error."""

import json
import os
import sys
from collections.abc import Sequence

import typer

from trainyard.api.model import Json
from trainyard.api.status import Phase
from trainyard.api.text import plain
from trainyard.client.manifests import yaml_text
from trainyard.views.tables import Table

COLOURS = {Phase.RUNNING: "cyan", Phase.RESTARTING: "yellow", Phase.SUCCEEDED: "green", Phase.FAILED: "red"}


def say(text: str, colour: str | None = None, err: bool = True) -> None:
    """Print a remark. Control characters are removed, since the text may come from a program."""
    colour = colour or ("yellow" if text.startswith("Warning:") else None)
    styled = typer.style(plain(text), fg=colour) if colour and not os.environ.get("NO_COLOR") else plain(text)
    typer.echo(styled, err=err)


def show(text: str, colour: str | None = None) -> None:
    say(text, colour, err=False)


def show_documents(documents: Sequence[Json], form: str | None, as_list: bool = False) -> None:
    """Print documents as YAML or JSON. JSON has no stream of documents, so several become one List."""
    if as_list or (form == "json" and len(documents) != 1):
        documents = [{"apiVersion": "v1", "kind": "List", "items": list(documents)}]
    text = json.dumps(documents[0], indent=2) + "\n" if form == "json" else yaml_text.dump(list(documents))
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def show_table(table: Table) -> None:
    """Print a table as kubectl does, with no cell cut or wrapped."""
    cells = [[" ".join(plain(cell).split()) for cell in row] for row in (table.headings, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        show("   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
