"""Deciding which files .gitignore and .trainyardignore keep out of a job's code."""

import codecs
import contextlib
import io
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import re2
from dulwich.ignore import read_ignore_patterns, translate
from dulwich.wildmatch import MalformedPattern

IGNORE_FILES = (".gitignore", ".trainyardignore")
NEVER = (".git", ".trainyard", "__pycache__")
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


class _Level:
    """The patterns of one folder's ignore files.

    dulwich translates each as git reads it. RE2 matches all of them in one pass over a name, where Python's own engine
    would take exponential time on a pattern with many stars.
    """

    def __init__(self, folder: Path, patterns: Iterable[bytes]) -> None:
        options = re2.Options()
        options.encoding, options.log_errors, options.max_mem = re2.Options.Encoding.LATIN1, False, 2**30
        self._depth, self._matcher = len(folder.parts), re2.Set.FullMatchSet(options)
        self._patterns: dict[int, bytes] = {}
        for pattern in patterns:
            with contextlib.suppress(MalformedPattern, re2.error):  # git passes over a malformed pattern too
                regex = translate(pattern.removeprefix(b"!").removesuffix(b"/"))
                self._patterns[self._matcher.Add(regex.removesuffix(rb"\Z"))] = pattern
        self._matcher.Compile()

    def verdict(self, path: Path, is_folder: bool) -> bool | None:
        """Say whether the last pattern that matches the path ignores it. Return None if no pattern matches."""
        matches = self._matcher.Match(os.fsencode("/".join(path.parts[self._depth :]))) or ()
        last_first = (self._patterns[index] for index in sorted(matches, reverse=True))
        return next((not found.startswith(b"!") for found in last_first if is_folder or not found.endswith(b"/")), None)


@dataclass(frozen=True, slots=True)
class Rules:
    """The ignore rules that hold in one folder."""

    levels: tuple[_Level, ...] = ()
    """Each folder's patterns, the innermost first."""

    @classmethod
    def above(cls, folder: Path) -> "Rules":
        """Return the rules that a folder inherits from its git repository, or none if those ignore it as a whole."""
        top = next((path for path in (folder, *folder.parents) if (path / ".git").exists()), None)
        if top is None:
            return cls()
        rules = cls()._with(top, [_git_folder(top) / "info" / "exclude"])
        parent = top
        for name in folder.relative_to(top).parts:
            rules, parent = rules.entering(parent), parent / name
            if rules.ignore(parent, True):
                return cls()
        return rules

    def entering(self, folder: Path) -> "Rules":
        """Return these rules with those of the folder's own ignore files added."""
        return self._with(folder, [folder / name for name in IGNORE_FILES])

    def ignore(self, path: Path, is_folder: bool) -> bool:
        verdicts = (level.verdict(path, is_folder) for level in self.levels)
        return next((verdict for verdict in verdicts if verdict is not None), False)

    def _with(self, folder: Path, files: list[Path]) -> "Rules":
        texts = [file.read_bytes().removeprefix(codecs.BOM_UTF8) for file in files if file.is_file()]
        patterns = [pattern for text in texts for pattern in read_ignore_patterns(io.BytesIO(text))]
        return Rules((_Level(folder, patterns), *self.levels)) if patterns else self


def never_packed(path: Path, is_folder: bool) -> bool:
    """Say whether this is git's folder, Python's cache or a virtual environment, which no rule brings back."""
    return path.name in NEVER or (is_folder and any(os.path.exists(path / mark) for mark in ENVIRONMENT_MARKS))


def _git_folder(top: Path) -> Path:
    """Return git's own folder. In a worktree or a submodule, .git is a file that names that folder."""
    git = top / ".git"
    if git.is_file():
        git = top / git.read_text(errors="replace").removeprefix("gitdir:").strip()
    return git / (git / "commondir").read_text().strip() if (git / "commondir").is_file() else git
