"""JSON files that carry their format's version and their own checksum."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Mapping
from typing import Any

from trainyard_agent import JobError
from trainyard_checkpoint import errors

FORMAT = 2

Check = Callable[[Any], object]
"""A test of one field. It refuses a value by returning something false, or by raising."""


def seal(content: dict[str, Any], version: int = FORMAT) -> bytes:
    """Return the content as a JSON file, with the format's version and a checksum."""
    text = _text(content)
    return b'{"format":%d,"crc32":%d,"content":%s}\n' % (version, zlib.crc32(text), text)


def unseal(
    data: bytes, file: object, fields: Mapping[str, Check], defaults: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Check a sealed file, and return the named fields of its content, ignoring any others.

    `defaults` stand in for the fields that an earlier format lacks.
    """
    with errors.parsing(file, "it is cut short or garbled"):
        document = json.loads(data)
        if is_count(version := document["format"]) and version > FORMAT:
            found = f"{file} has checkpoint format {version}, and this Trainyard reads up to {FORMAT}"
            raise JobError(errors.TOO_NEW, f"{found}. Upgrade it, or use another checkpoint.uri")
        if document["crc32"] != zlib.crc32(_text(document["content"])):
            raise errors.damaged(file, "its checksum is wrong")
        content = {**(defaults or {}), **document["content"]}
    for name, check in fields.items():
        with errors.parsing(file, problem := f"its field {name} is missing or malformed"):
            if not check(content[name]):
                raise errors.damaged(file, problem)
    return {name: content[name] for name in fields}


def is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 1 << 63


def is_text(value: Any) -> bool:
    return isinstance(value, str)


def list_of(check: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def dict_of(check: Check) -> Check:
    return lambda value: isinstance(value, dict) and all(map(check, value.values()))


def _text(content: dict[str, Any]) -> bytes:
    return json.dumps(content, separators=(",", ":")).encode()
