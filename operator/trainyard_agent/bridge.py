"""What a client runs in a pod through pods/exec, to reach the agent's control socket.

Run it by path: `bridge.py RUN_FOLDER [shell RANK WORD... | debug PID]`. With no verb, its standard input and output
become a connection to the agent.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import sys
import threading

if __name__ == "__main__":
    sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))

from trainyard_agent import messages


def join(connection: socket.socket) -> None:
    """Copy between the connection and the standard streams, until the other side closes it."""

    def feed() -> None:
        with contextlib.suppress(OSError):
            while data := os.read(0, messages.CHUNK):
                connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)

    threading.Thread(target=feed, daemon=True).start()
    with contextlib.suppress(OSError):
        while data := connection.recv(messages.CHUNK):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


def shell(agent: socket.socket, rank: int, words: list[str]) -> None:
    """Become a shell, or the given command, with a rank's variables and in its working directory."""
    found = messages.ask(agent.makefile("rwb"), "environment", rank=rank)  # type: ignore[arg-type]
    environment = {"TERM": os.environ.get("TERM", "xterm"), **found["variables"]}
    os.chdir(found["folder"])
    words = words or [shutil.which("bash", path=environment.get("PATH")) or "sh"]
    os.execvpe(words[0], words, environment)


def main(run_folder: str, verb: str = "", number: str = "0", *words: str) -> None:
    agent = messages.connect(run_folder)
    if verb == "shell":
        shell(agent, int(number), list(words))
    elif verb == "debug":
        found = messages.ask(agent.makefile("rwb"), "breakpoints")  # type: ignore[arg-type]
        join(messages.connect(found["folder"], f"{number}.debug"))
    else:
        join(agent)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"error: {error}")
