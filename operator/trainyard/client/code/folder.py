"""Listing the files of a folder that become a job's code, without reading any of them."""

import os
import posixpath
import re
import stat
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from trainyard.client.code.ignore_rules import Rules, never_packed
from trainyard.client.errors import TrainyardError

MAX_BYTES = 2**30
MAX_ENTRIES = 100_000
MAX_DEPTH = 256
SECRET_FILE = re.compile(
    r"(^|/)(\.env(rc|\.(?!example|sample|template)[^/]+)?|\.netrc|\.pypirc|\.git-credentials|id_(rsa|ecdsa|ed25519)"
    r"|credentials(\.json)?|kubeconfig|kaggle\.json|secrets?\.(json|ya?ml|toml)|[^/]+\.(env|pem|key|p12|pfx))$"
)
LOGINS = re.compile(r"(^|/)(\.aws|\.kube|\.ssh|huggingface/(token|stored_tokens))$")
"""Credentials that a home folder holds. They are never packed."""


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    """The path from the packed folder, with forward slashes."""
    mode: int
    size: int = 0
    link: str | None = None


@dataclass(slots=True)
class Contents:
    folder: Path
    entries: list[Entry] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """A note for each file that no rule ignores, and that cannot be packed all the same."""
    ignored: list[Entry] = field(default_factory=list)
    """What an ignore file leaves out. An ignored folder stands for all that is in it."""

    @property
    def files(self) -> list[str]:
        return [entry.name for entry in self.entries if not stat.S_ISDIR(entry.mode)]

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.entries)

    @property
    def likely_secrets(self) -> list[str]:
        return [name for name in self.files if SECRET_FILE.search(name)]

    def too_large(self, problem: str, alternative: str = "", by_count: bool = False) -> TrainyardError:
        """Return an error that states the problem, and names the three largest entries at the top."""
        weights: Counter[str] = Counter()
        for entry in self.entries:
            top, slash, _ = entry.name.partition("/")
            weights[top + (slash or "/" * stat.S_ISDIR(entry.mode))] += 1 if by_count else entry.size
        shown = "{:,}".format if by_count else in_units
        largest = ", ".join(f"{name} ({shown(weight)})" for name, weight in weights.most_common(3))
        return TrainyardError(
            f"{self.folder} {problem}. Largest: {largest}. Name what the job does not need in .trainyardignore"
            + alternative
        )


def in_units(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024 or unit == "GiB":
            break
        size /= 1024
    return f"{size:,.{unit != 'B':d}f} {unit}"


def scan(folder: Path, max_entries: int | None = None, limit_size: bool = True) -> Contents:
    """Return what the folder holds for a job, or raise TrainyardError if that is too much or cannot be read."""
    contents = Contents(folder.resolve())
    try:
        _walk(contents, contents.folder, "", Rules.above(contents.folder), max_entries or MAX_ENTRIES)
    except OSError as error:
        raise TrainyardError(f"cannot pack {error.filename}: {error.strerror}") from None
    _drop_links_to_the_ignored(contents)
    if limit_size and contents.size > MAX_BYTES:
        problem = f"holds {in_units(contents.size)}, and a job's code may be {in_units(MAX_BYTES)} at most"
        raise contents.too_large(problem, ", and keep data on S3 or a volume")
    return contents


def _drop_links_to_the_ignored(contents: Contents) -> None:
    packed, entries, contents.entries = {".", *(entry.name for entry in contents.entries)}, contents.entries, []
    for entry in entries:
        if entry.link and posixpath.normpath(posixpath.join(posixpath.dirname(entry.name), entry.link)) not in packed:
            contents.left_out.append(f"{entry.name} (a link to what is ignored)")
        else:
            contents.entries.append(entry)


def _walk(contents: Contents, folder: Path, prefix: str, rules: Rules, max_entries: int) -> None:
    if prefix.count("/") > MAX_DEPTH:
        top = prefix.partition("/")[0]
        raise TrainyardError(f"{top}/ holds folders more than {MAX_DEPTH} deep: name it in .trainyardignore")
    rules = rules.entering(folder)
    for child in sorted(os.listdir(folder)):
        path, name = folder / child, prefix + child
        found = path.lstat()
        if never_packed(path, stat.S_ISDIR(found.st_mode)):
            continue
        if rules.ignore(path, stat.S_ISDIR(found.st_mode)):
            contents.ignored.append(Entry(name, found.st_mode, found.st_size))
        elif LOGINS.search(name):
            contents.left_out.append(f"{name} (credentials)")
        elif stat.S_ISDIR(found.st_mode):
            contents.entries.append(Entry(name, found.st_mode))
            _walk(contents, path, f"{name}/", rules, max_entries)
        elif stat.S_ISREG(found.st_mode):
            contents.entries.append(Entry(name, found.st_mode, found.st_size))
        elif not stat.S_ISLNK(found.st_mode):
            contents.left_out.append(f"{name} (not a regular file)")
        elif (target := Path(os.path.realpath(path))).is_relative_to(contents.folder) and target.exists():
            contents.entries.append(Entry(name, found.st_mode, link=Path(os.path.relpath(target, folder)).as_posix()))
        else:
            contents.left_out.append(f"{name} (a link {'out of the folder' if target.exists() else 'to nothing'})")
        if len(contents.entries) > max_entries:
            raise contents.too_large(f"holds more than {max_entries:,} files, a job's limit", by_count=True)
