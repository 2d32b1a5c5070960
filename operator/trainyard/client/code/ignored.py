"""Telling the user what the ignore rules keep from the job, since it may be the job's data."""

import contextlib
import os
import posixpath
import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trainyard.client.code.folder import LOGINS, SECRET_FILE, Contents, Entry, in_units

MAX_MEASURED = 20_000
"""How many entries of ignored folders are looked at, in all."""
MAX_NAMED = 5
TOOLS_OWN = re.compile(
    r"(^|/)(\.(mypy|pytest|ruff)_cache|\.ipynb_checkpoints|\.hypothesis|\.[nt]ox|\.idea|\.vscode|\.DS_Store"
    r"|\.(git|trainyard)ignore|node_modules|[^/]+\.(egg-info|py[co]))(/|$)"
)
"""Files that editors and tools leave behind, and that no job misses."""


@dataclass(frozen=True, slots=True)
class Ignored:
    """A folder, a file, or several files of one folder that have the same suffix."""

    name: str
    pattern: str
    """The pattern that matches this entry, in an ignore file of the folder that holds it."""
    size: int
    whole: bool = True
    """False where the measuring stopped early, so that the size is a lower bound."""

    def __str__(self) -> str:
        return f"{self.name} ({'' if self.whole else 'at least '}{in_units(self.size)})"


def describe(contents: Contents) -> str | None:
    """Name the largest of what is ignored, and say how to include it. Return None if there is nothing to name."""
    if not (found := largest_first(contents)):
        return None
    rest = f" and {len(found) - MAX_NAMED:,} more" if len(found) > MAX_NAMED else ""
    listing = ", ".join(map(str, found[:MAX_NAMED])) + rest
    for example in found:
        name = example.name.rstrip("/")
        if not (SECRET_FILE.search(name) or LOGINS.search(name)):
            file = posixpath.join(posixpath.dirname(name), ".trainyardignore")
            return f"{listing}. To include {example.name}, add the line !{example.pattern} to {file}"
    return listing


def largest_first(contents: Contents) -> list[Ignored]:
    entries = [entry for entry in contents.ignored if not TOOLS_OWN.search(entry.name)]
    folders = [entry.name for entry in entries if stat.S_ISDIR(entry.mode)]
    files = [entry for entry in entries if not stat.S_ISDIR(entry.mode)]
    return sorted([*_folders(contents.folder, folders), *_files(files)], key=lambda found: (-found.size, found.name))


def _files(entries: list[Entry]) -> Iterator[Ignored]:
    alike: defaultdict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        alike[posixpath.dirname(entry.name), posixpath.splitext(entry.name)[1]].append(entry)
    for (folder, suffix), files in alike.items():
        if len(files) > MAX_NAMED:
            name = posixpath.join(folder, f"*{suffix}")
            yield Ignored(name, f"*{_literal(suffix)}", sum(file.size for file in files))
        else:
            yield from (Ignored(file.name, _literal(file.name), file.size) for file in files)


def _folders(root: Path, names: list[str]) -> Iterator[Ignored]:
    """Measure each folder with an equal share of MAX_MEASURED, so that a huge one leaves enough for the others."""
    left = MAX_MEASURED
    for index, name in enumerate(names):
        share = left // (len(names) - index)
        size, seen = _measure(root / name, share)
        left -= min(seen, share)
        yield Ignored(f"{name}/", f"{_literal(name)}/", size, whole=seen <= share)


def _measure(folder: Path, limit: int) -> tuple[int, int]:
    """Return the bytes and the number of entries in a folder. Counting stops at the first entry past the limit."""
    size, count, pending = 0, 0, [str(folder)]
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as children:  # a folder may be unreadable
            for child in children:
                if (count := count + 1) > limit:
                    return size, count
                if child.is_dir(follow_symlinks=False):
                    pending.append(child.path)
                else:
                    size += child.stat(follow_symlinks=False).st_size
    return size, count


def _literal(name: str) -> str:
    """Return the last part of a path as a pattern that matches only that name."""
    return re.sub(r"[*?[\\]| $", r"\\\g<0>", posixpath.basename(name))
