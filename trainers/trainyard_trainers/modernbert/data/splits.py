"""Which files make up the train, eval and test splits."""

import re
from typing import Literal

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location, errors
from trainyard_trainers.formats.text import listed

Split = Literal["train", "eval", "test"]
WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("eval", "evaluation", "validation", "valid", "val", "dev"), "eval"),
    **dict.fromkeys(("test", "testing"), "test"),
}
NOT_DATA = re.compile(r"[._].*|(readme|licen[cs]e).*|.*\.(md|crc)|(dataset_\w+|state)\.json|thumbs\.db", re.IGNORECASE)


def own_files(source: Location, split: Split) -> list[Location]:
    """Return the files of a location that was given for this split.

    These are the files named for the split or, if there are none, the files named for no split.
    """
    if not (names := _listing(source)):
        return [source]
    named = _classify(source, names)
    files = [file for file, its in named if its == split] or [file for file, its in named if not its]
    if not files and split != "train" and len({its for _, its in named}) == 1:  # such as a test folder as evalData
        files = [file for file, _ in named]
    if not files:
        message = f"{source} has no {split} split. It holds {listed(names)}"
        raise JobError(errors.NOT_FOUND, f"{message}. Name a file or its folder")
    return files


def files_beside(data: Location, split: Split) -> list[Location]:
    """Return the files in the training data's folder that are named for `split`."""
    return [file for file, its in _classify(data, _listing(data)) if its == split]


def _split_of(name: str) -> Split | None:
    return next((WORDS[word] for word in re.findall(r"[a-z]+", name.lower()) if word in WORDS), None)


def _classify(folder: Location, names: list[str], outer: Split | None = None) -> list[tuple[Location, Split | None]]:
    """Return the data files at any depth, each with the first split that a word in its relative path names."""
    files = []
    for name in names:
        if not NOT_DATA.fullmatch(name):
            split = outer or _split_of(name)
            inside = _listing(folder / name)  # Spark gives its folders the suffixes of files
            files += _classify(folder / name, inside, split) if inside else [(folder / name, split)]
    return files


def _listing(location: Location) -> list[str]:
    """Return a folder's names, or none if listing is refused.

    The location then counts as a file. If that cannot be read either, the read's error says why.
    """
    try:
        return location.names()
    except JobError as error:
        if error.reason not in (errors.ACCESS_DENIED, errors.CREDENTIALS_MISSING):
            raise
        return []
