"""trainyard export."""

import importlib.util
from pathlib import Path
from typing import Annotated

import typer

from trainyard.cli.checkpoints import located
from trainyard.cli.options import Context, Kubeconfig, Namespace, Source

PACKAGES = {".safetensors": ("torch", "numpy", "safetensors"), ".pt": ("torch",), ".pth": ("torch",)}
"""The endings that a file may have, and what writing each needs."""


def export(
    source: Source,
    to: Annotated[Path, typer.Option(metavar="FILE", help="A .safetensors or .pt file on this machine.")],
    step: Annotated[int | None, typer.Option(metavar="N", min=0, help="Default: the newest checkpoint.")] = None,
    part: Annotated[str, typer.Option(metavar="NAME", help="The part of the checkpoint to export.")] = "model",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Write a checkpoint's model to a file that torch or safetensors opens."""
    from trainyard.cli.terminal.output import say
    from trainyard.client import TrainyardError

    if to.suffix not in PACKAGES or to.parts[0].endswith(":"):
        raise TrainyardError("--to must name a file on this machine that ends in .safetensors, .pt or .pth")
    if missing := [name for name in PACKAGES[to.suffix] if not importlib.util.find_spec(name)]:
        advice = f"Run pip install {' '.join(missing)}, or install trainyard-operator with its extra `export`"
        raise TrainyardError(f"writing a {to.suffix} file needs {' and '.join(missing)}. {advice}")
    with located(source, namespace, context, kubeconfig) as uri:
        from trainyard_checkpoint.reading import exporting

        exported = exporting.export(uri, to.expanduser(), part, step)
    say(f"Exported {part} of step {exported} to {to}")
