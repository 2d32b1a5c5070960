"""Serves the page on loopback until Ctrl-C."""

import contextlib
import errno
import mimetypes
import socket
import threading
import webbrowser
from collections.abc import Callable

import uvicorn

from trainyard.client import Client, TrainyardError
from trainyard.ui import app
from trainyard.ui.guard import Guard, Tokens
from trainyard.ui.sources import Sources

DEFAULT_PORT = 8741


def serve(
    client: Client, port: int | None, store: str | None, start: str, browser: bool, announce: Callable[[str], None]
) -> None:
    """`start` holds further parts of the first address's query. `announce` gets that address."""
    mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, and a browser then refuses the modules
    sources, tokens = Sources(client, store), Tokens()
    with _listen(port) as listener:
        port = listener.getsockname()[1]
        threading.Thread(target=_look_ahead, args=(sources,), daemon=True).start()
        address = f"http://127.0.0.1:{port}/?{start}token="
        announce(address + tokens.lasting)
        if browser:
            threading.Thread(target=webbrowser.open, args=(address + tokens.once,), daemon=True).start()
        guarded = Guard(app.make(sources), tokens, port or 0)
        quiet = {"log_level": "warning", "access_log": False}  # an address may hold the token
        config = uvicorn.Config(guarded, lifespan="off", ws="none", timeout_graceful_shutdown=1, **quiet)  # type: ignore[arg-type]
        uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(0)
        raise TrainyardError(f"cannot listen on port {port}: {error.strerror}. Choose another --port") from None


def _look_ahead(sources: Sources) -> None:
    """Fetch the jobs while the browser starts."""
    with contextlib.suppress(TrainyardError):
        sources.live("")
    sources.stored()
