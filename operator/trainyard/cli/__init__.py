"""The trainyard command. A verb imports the client only when it runs, which keeps --help and completion quick."""

import io
import os
import sys

import typer

from trainyard.cli import (
    checkpoints,
    debug,
    delete,
    explain,
    export,
    get,
    import_,
    list_,
    logs,
    metrics,
    resume,
    scale,
    shell,
    stacks,
    submit,
    suspend,
    templates,
    tensorboard,
    top,
    ui,
    watch,
)
from trainyard.cli.options import PIPE_CLOSED, TROUBLE, behind_the_verb, short_flags_apart

app = typer.Typer(
    help="Run training jobs on Kubernetes, or with --local on this machine.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.command("submit", cls=submit.Command, no_args_is_help=True)(submit.submit)
app.command("rerun", cls=submit.Rerun, no_args_is_help=True, help=submit.Rerun.__doc__)(submit.submit)
app.command("drill", cls=submit.Drill, no_args_is_help=True, help=submit.Drill.__doc__)(submit.submit)
app.command("list")(list_.list_jobs)
app.command("templates")(templates.templates)
app.command("watch")(watch.watch)
app.command("ui")(ui.ui)
app.command("logs")(logs.logs)
app.command("explain")(explain.explain)
app.command("top")(top.top)
app.command("shell")(shell.shell)
app.command("stacks")(stacks.stacks)
app.command("debug")(debug.debug)
app.command("get")(get.get)
app.command("metrics")(metrics.metrics)
app.command("tensorboard")(tensorboard.tensorboard)
app.command("checkpoints")(checkpoints.checkpoints)
app.command("export")(export.export)
app.command("scale")(scale.scale)
app.command("suspend")(suspend.suspend)
app.command("resume")(resume.resume)
app.command("delete")(delete.delete)
app.command("import")(import_.import_jobs)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"trainyard {version('trainyard-operator')}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(False, "--version", help="Show the version.", callback=_show_version, is_eager=True),
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    as_plugin = os.path.basename(sys.argv[0]).startswith("kubectl-")
    try:
        app(
            behind_the_verb(short_flags_apart(sys.argv[1:])),
            prog_name="kubectl-trainyard" if as_plugin else "trainyard",
        )
    except SystemExit as ended:
        if isinstance(ended.__context__, BrokenPipeError):  # typer and rich exit with 1, which says that a job failed
            sys.exit(PIPE_CLOSED)
        raise
    except Exception as error:
        from trainyard.cli.terminal.output import say
        from trainyard.client import TrainyardError

        if not isinstance(error, TrainyardError | OSError):
            raise
        try:
            say(f"error: {error}", "red")
        except BrokenPipeError:  # flushing again at the exit would change its code
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        sys.exit(TROUBLE)
