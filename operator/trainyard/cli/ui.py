"""trainyard ui."""

import importlib.util
from typing import Annotated
from urllib.parse import quote

import typer

from trainyard.cli.options import Context, Kubeconfig, Namespace, connect

PACKAGES = ("numpy", "plotly", "pyarrow", "starlette", "uvicorn")
ABOUT_PORT = "Default: 8741, or any free one if that is taken."


def ui(
    port: Annotated[int | None, typer.Option("--port", metavar="N", min=0, max=65535, help=ABOUT_PORT)] = None,
    store: Annotated[str | None, typer.Option("--store", metavar="URI", help="Also show this store's jobs.")] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show the jobs on a page in your browser, served from this machine with your own rights."""
    from trainyard.cli.terminal.output import say, show
    from trainyard.client import TrainyardError

    if missing := [name for name in PACKAGES if not importlib.util.find_spec(name)]:
        raise TrainyardError(f"the page needs {', '.join(missing)}: install trainyard-operator with its extra `ui`")
    from trainyard.ui.server import serve

    def announce(address: str) -> None:
        show(address)
        say("Whoever has this address acts with your rights. Ctrl-C ends the page, and no job.")

    start = f"ns={quote(namespace)}&" if namespace else ""
    serve(connect(namespace, context, kubeconfig), port, store, start, not no_browser, announce)
