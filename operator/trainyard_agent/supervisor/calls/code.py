"""Brings the pod's working directory up to date with a client's folder."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
import stat

from trainyard_agent.messages import Message
from trainyard_agent.supervisor.control_socket import Body


class Code:
    def __init__(self, spool: str) -> None:
        self.folder, self.tools = os.getcwd(), os.path.join(spool, "tools")
        self.shared = "TRAINYARD_SHARED_FOLDER" in os.environ
        """Whether this is a local job, which runs in the client's folder itself. No file is written there."""
        self.version: str | None = None
        self.files: dict[str, str] = {}
        """The digest of each file that a client has sent. Files that calls have written are not among them."""

    def update(self, request: Message, body: Body) -> None:
        """Remove and write files. After a broken connection, `files` still says truly what is here."""
        self.version = None
        for name, text in request["tools"].items():
            os.makedirs(os.path.dirname(path := _inside(self.tools, name)), exist_ok=True)
            with open(path, "w", encoding="utf-8") as file:
                file.write(text)
        for name in sorted(request["removed"], reverse=True):  # a folder comes after its files
            self._remove(name)
        for entry in request["changed"]:
            self._remove(entry["name"])
            if not self.shared:
                _write(_inside(self.folder, entry["name"]), entry, body)
            self.files[entry["name"]] = entry["digest"]
        self.version = request["version"]

    def _remove(self, name: str) -> None:
        """Remove a file with its bytecode, which Python trusts after an edit within a second that keeps the size."""
        self.files.pop(name, None)
        folder, base = os.path.split(path := _inside(self.folder, name))
        stale = glob.glob(glob.escape(f"{folder}/__pycache__/{base[:-3]}") + ".*.pyc") if base.endswith(".py") else []
        for doomed in [*stale, *[path] * (not self.shared)]:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                os.unlink(doomed)
        if not self.shared and os.path.isdir(path) and set(os.listdir(path)) <= {"__pycache__"}:
            shutil.rmtree(path)


def _inside(folder: str, name: str) -> str:
    if {"", ".."} & set(name.split("/")):
        raise ValueError(f"{name} is no path inside the working directory")
    return os.path.join(folder, name)


def _write(path: str, entry: Message, body: Body) -> None:
    if stat.S_ISDIR(entry["mode"]):
        os.makedirs(path, exist_ok=True)
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if entry["link"]:
        os.symlink(entry["link"], path)
        return
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o775 if entry["mode"] & stat.S_IXUSR else 0o664), "wb") as file:
        body.copy(file.write, entry["size"])
