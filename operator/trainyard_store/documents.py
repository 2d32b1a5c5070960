"""JSON files that begin with their format's version."""

import json
from typing import Any

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_DATA

MAX_BYTES = 128 << 20


def write(file: Location, version: int, content: dict[str, Any]) -> None:
    file.write(json.dumps({"version": version, **content}, separators=(",", ":")).encode() + b"\n")


def read(file: Location, newest_version: int) -> dict[str, Any]:
    try:
        document: dict[str, Any] = json.loads(file.read(0, MAX_BYTES))
        too_new = document["version"] > newest_version
    except (ValueError, LookupError, TypeError, RecursionError):
        raise damaged(file, "it is no JSON object with a version") from None
    if too_new:
        message = f"{file} has format {document['version']}, and this Trainyard reads up to {newest_version}"
        raise JobError(INVALID_DATA, f"{message}. Upgrade it")
    return document


def damaged(file: object, why: str) -> JobError:
    return JobError(INVALID_DATA, f"{file} is damaged: {why}. Put it back from a backup of the store")
