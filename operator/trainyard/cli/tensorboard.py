"""trainyard tensorboard."""

import contextlib
import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trainyard.cli.options import Context, JobNames, Kubeconfig, Namespace, Store, kept

if TYPE_CHECKING:
    from trainyard.client.kept.metrics import Row


def tensorboard(
    names: JobNames,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="The port on this machine.")] = 6006,
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only write the event files, into this folder.")
    ] = None,
    store: Store = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show jobs' event files and reported metrics in TensorBoard, as they are now."""
    import subprocess
    import sys
    import tempfile

    from trainyard.client import TrainyardError
    from trainyard.client.kept import access, download

    if not importlib.util.find_spec("tensorboard"):
        raise TrainyardError("this needs TensorBoard. Run pip install tensorboard")
    with contextlib.nullcontext(str(to)) if to else tempfile.TemporaryDirectory(prefix="trainyard-") as folder:
        for name in names:
            job = kept(name, store, namespace, context, kubeconfig)
            with access.explained():
                download.event_files(job.folder, Path(folder, job.job.name))
            _write_events(job.metrics(), Path(folder, job.job.name, "reported"))
        if not to:
            words = ["-m", "tensorboard.main", "--logdir", folder, "--host", "127.0.0.1", "--port", str(port)]
            raise typer.Exit(subprocess.run([sys.executable, "-P", *words]).returncode)


def _write_events(rows: "list[Row]", folder: Path) -> None:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.record_writer import RecordWriter

    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "events.out.tfevents.0.trainyard").open("wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(file_version="brain.Event:2").SerializeToString())
        for row in rows:
            numbers = {name: value for name, value in row.values.items() if not isinstance(value, str)}
            values = [Summary.Value(tag=name, simple_value=value) for name, value in numbers.items()]
            writer.write(
                Event(wall_time=row.time, step=row.step or 0, summary=Summary(value=values)).SerializeToString()
            )
