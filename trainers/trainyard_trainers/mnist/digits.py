"""Finding and checking a split of MNIST. Each rank reads it into its own memory, so ranks share no download."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location, errors
from trainyard_trainers.formats.text import listed
from trainyard_trainers.mnist.idx import read_idx

SPLIT_NAMES = {"train": "train", "t10k": "t10k|test"}
DIMENSIONS = {"images": 3, "labels": 1}
REFUSED = (errors.ACCESS_DENIED, errors.CREDENTIALS_MISSING)


class Digits(NamedTuple):
    images: NDArray[np.uint8]
    labels: NDArray[np.uint8]


def read_digits(folder: Location, split: str) -> Digits:
    """Read and check the `train` or the `t10k` split."""
    image_file, label_file = _find(folder, split, "images"), _find(folder, split, "labels")
    images, labels = read_idx(image_file, (28, 28)), read_idx(label_file, ())
    if len(images) != len(labels):
        message = f"{image_file} has {len(images):,} images, but {label_file} has {len(labels):,} labels"
        raise JobError(errors.INVALID_DATA, f"{message}. Use files of the same set")
    if labels.max() > 9:
        row = int(np.argmax(labels > 9))
        message = f"{label_file}: row {row} has label {labels[row]}. Use a set whose labels are 0 to 9"
        raise JobError(errors.INVALID_DATA, message)
    return Digits(images, labels)


def _find(folder: Location, split: str, kind: str) -> Location:
    standard = f"{split}-{kind}-idx{DIMENSIONS[kind]}-ubyte"
    try:
        names = folder.names()
    except JobError as error:
        if error.reason not in REFUSED:
            raise
        return _try_usual_names(folder, standard)
    pattern = rf"({SPLIT_NAMES[split]})[-_.]{kind}([-_.]idx{DIMENSIONS[kind]}?)?([-_.]ubyte)?(\.gz|\.gzip)?"
    matches = [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)]
    matches.sort(key=lambda name: (name != f"{standard}.gz", not name.startswith(standard), name))
    for name in matches:
        if not (folder / name).names():  # some archives unpack each file into a folder of its own name
            return folder / name
    if matches:
        return _find(folder / matches[0], split, kind)
    holds = f"It holds {listed(names)}" if names else "It is empty or not a folder"
    raise _missing(folder, standard, holds)


def _try_usual_names(folder: Location, standard: str) -> Location:
    """Find a file by trying its usual names, on a web server or in a bucket that may be read but not listed."""
    dotted = standard.replace("-idx", ".idx")
    refusal = None
    for name in (f"{standard}.gz", standard, dotted, f"{dotted}.gz"):
        try:
            (folder / name).read(0, 1)
        except JobError as error:
            if error.reason in REFUSED:  # also S3's answer for a missing key, to those who may not list
                refusal = refusal or error
            elif error.reason != errors.NOT_FOUND:
                raise
        else:
            return folder / name
    raise refusal or _missing(folder, standard, "It cannot be listed, so only the usual names were tried")


def _missing(folder: Location, standard: str, detail: str) -> JobError:
    parameter = "data" if standard.startswith("train") else "data or evalData"
    message = f"{folder} has no {standard}, gzipped or not. {detail}. Set {parameter} to the folder of the IDX files"
    return JobError(errors.NOT_FOUND, message)
