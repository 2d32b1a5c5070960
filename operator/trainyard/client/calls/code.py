"""Follows a folder from one call to the next, and sends a pod the files that it lacks."""

import hashlib
import json
import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cloudpickle

from trainyard.api.model import Json
from trainyard.client.code.folder import Contents, Entry, scan
from trainyard.client.errors import TrainyardError
from trainyard.client.pods.line import CHUNK, Line
from trainyard.runtimes.program import needs_code

SETTLED_NANOSECONDS = 2 * 10**9
"""A file system's clock may be this coarse, so a file that is younger can change again and keep its time."""
OF_PIP = re.compile(r"(^|/)([^/]*(requirements|constraints)[^/]*(/.*)?\.(txt|in)|pyproject\.toml|setup\.(py|cfg))$")

Stamp = tuple[int, int, int, int]


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def _stamp(path: str) -> Stamp | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return found.st_ctime_ns, found.st_mtime_ns, found.st_size, found.st_ino


class Code:
    """A folder as of the last `look`. With no folder, it is empty."""

    def __init__(self, folder: Path | None, shared: bool) -> None:
        """A local cluster runs in the folder itself. It is `shared`, and must only learn which sources have changed."""
        self.folder, self._shared = folder and folder.resolve(), shared
        self.contents = Contents(self.folder or Path())
        self._entries: dict[str, Entry] = {}
        self._digests: dict[str, str] = {}
        self._stamps: dict[str, Stamp | None] = {}
        """For each path, the stamp under which it was read, or None if that is too young to be trusted."""
        self.version = self.sources_version = digest_of({})

    def look(self) -> None:
        """Notice what has changed. While nothing has, this costs one stat for each file."""
        if not self.folder or (self._stamps and all(old and old == _stamp(path) for path, old in self._stamps.items())):
            return
        settled_before, digests = time.time_ns() - SETTLED_NANOSECONDS, {}
        self.contents = scan(self.folder, limit_size=not self._shared)
        self._entries = {entry.name: entry for entry in self.contents.entries if self._matters(entry)}
        stamps = {path: _stamp(path) for path in (str(self.folder), *(f"{self.folder}/{n}" for n in self._entries))}
        for name, entry in self._entries.items():
            known = self._stamps.get(path := f"{self.folder}/{name}")
            digests[name] = self._digests[name] if known and known == stamps[path] else self._digest(entry)
        self._stamps = {path: new if new and new[0] < settled_before else None for path, new in stamps.items()}
        self._digests, self.version = digests, digest_of(digests)
        self.sources_version = digest_of({name: digests[name] for name in digests if name.endswith(".py")})

    def requirements_version(self, lines: Sequence[str]) -> str:
        """Return a digest of pip's lines, and of the files that they may read."""
        named = {os.path.normpath(word.strip("'\"")) for line in lines for word in line.split()}
        read = (
            [item for item in self._digests.items() if item[0] in named or OF_PIP.search(item[0])]
            if any(map(needs_code, lines))
            else []
        )
        return digest_of([list(lines), read])

    def paths(self, search_path: Sequence[str]) -> list[str]:
        """Return those of sys.path's folders that are sent, such as src, relative to the folder."""
        inside = (os.path.abspath(path).removeprefix(f"{self.folder}/") for path in search_path)
        return [name for name in inside if name in self._entries]

    def send(self, line: Line, is_new: bool, is_all: bool) -> int:
        """Bring a pod up to date, and return how many files that took. `is_all` says that no pip will follow."""
        theirs = line.ask("files")["files"]
        changed = [entry for name, entry in self._entries.items() if theirs.get(name) != self._digests[name]]
        files = [] if self._shared else [entry for entry in changed if stat.S_ISREG(entry.mode)]
        request = {
            "version": self.version,
            "isAll": is_all,
            "removed": [name for name in theirs if name not in self._entries],
            "changed": list(map(self._described, changed)),
            "tools": _cloudpickle_sources() if is_new else {},
        }
        body = (part for entry in files for part in self._content(entry))
        line.ask("update", request, sum(entry.size for entry in files), body)
        return len(files)

    def _matters(self, entry: Entry) -> bool:
        return not self._shared or stat.S_ISDIR(entry.mode) or entry.name.endswith((".py", ".txt", ".in", ".toml"))

    def _described(self, entry: Entry) -> Json:
        digest = self._digests[entry.name]
        return {"name": entry.name, "mode": entry.mode, "size": entry.size, "link": entry.link, "digest": digest}

    def _digest(self, entry: Entry) -> str:
        if not stat.S_ISREG(entry.mode):
            return digest_of(entry.link)
        found = hashlib.sha256(bytes([entry.mode & stat.S_IXUSR]))
        for part in self._content(entry):
            found.update(part)
        return found.hexdigest()[:32]

    def _content(self, entry: Entry) -> Iterator[bytes]:
        left = entry.size
        try:
            with open(self.contents.folder / entry.name, "rb") as file:
                while left and (part := file.read(min(left, CHUNK))):
                    left -= len(part)
                    yield part
        except OSError as error:
            raise TrainyardError(f"cannot send {entry.name}: {error.strerror}") from None
        if left:
            raise TrainyardError(f"cannot send {entry.name}: it changed meanwhile. Try again")


def _cloudpickle_sources() -> dict[str, str]:
    files = Path(cloudpickle.__file__).parent.glob("*.py")
    return {f"cloudpickle/{file.name}": file.read_text("utf-8") for file in files}
