"""Reading manifests, however an editor or a shell saved them."""

import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from trainyard.api.model import Json
from trainyard.client.errors import TrainyardError
from trainyard.client.manifests import yaml_text

MAX_BYTES = 2 * 2**20
WINDOWS_LEFTOVERS = re.compile(r"(?m)(?<!\r)\r+(?=\n)|^\ufeff+|\x1a\Z")
"""What converting and joining files leaves behind: carriage returns, byte order marks and an end-of-file mark."""
JSON_START = re.compile(r"\s*(?=[{\[])")


def read_manifests(file: str | os.PathLike[str]) -> list[Json]:
    """Return the objects in a YAML or JSON file. The name - stands for standard input."""
    try:
        if file == "-":
            return parse(sys.stdin.buffer.read(MAX_BYTES + 1))
        with open(file, "rb") as opened:
            return parse(opened.read(MAX_BYTES + 1))
    except OSError as error:
        raise TrainyardError(f"cannot read {file}: {error.strerror}") from None
    except ValueError as error:
        raise TrainyardError(f"{'standard input' if file == '-' else file}: {error}") from None


def parse(data: bytes) -> list[Json]:
    if len(data) > MAX_BYTES:
        raise ValueError("it is larger than 2 MiB, which no manifest is")
    try:
        documents = json.loads(data, cls=_Decoder, object_pairs_hook=_without_duplicates, parse_constant=str)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line}: it is not {error.encoding.upper()} text: save it as UTF-8") from None
    if not (objects := list(_objects(documents))):
        raise ValueError("it holds no manifest")
    return objects


class _Decoder(json.JSONDecoder):
    """Reads the documents in a text, which json.loads has decoded from UTF-8, UTF-16 or UTF-32."""

    def decode(self, s: str, *_: Any, **__: Any) -> list[Any]:
        text = WINDOWS_LEFTOVERS.sub("", s)
        return self._json_documents(text.strip()) or yaml_text.load(text)

    def _json_documents(self, text: str) -> list[Any] | None:
        """Return None if the text is not JSON. PyYAML cannot read JSON's tabs, surrogate pairs or streams."""
        documents, at = [], 0
        while start := JSON_START.match(text, at):
            try:
                document, at = self.raw_decode(text, start.end())
            except json.JSONDecodeError:
                return None
            except RecursionError:
                raise ValueError(yaml_text.TOO_DEEP) from None
            _check_limits(document, 0)
            documents.append(document)
        return documents if at == len(text) else None


def _without_duplicates(pairs: list[tuple[str, Any]]) -> Json:
    built: Json = {}
    for key, value in pairs:
        if key in built:
            raise ValueError(f"the key {key} is given twice: keep one")
        built[key] = value
    return built


def _check_limits(value: Any, depth: int) -> None:
    if depth > yaml_text.MAX_DEPTH:
        raise ValueError(yaml_text.TOO_DEEP)
    if isinstance(value, int | float) and not yaml_text.is_finite(value):
        raise ValueError("it holds a number that is too large: put it in quotes if it is text")
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _check_limits(item, depth + 1)


def _objects(documents: list[Any]) -> Iterator[Json]:
    for number, document in enumerate(documents, start=1):
        match document:
            case None:
                pass
            case list(items):
                yield from _objects(items)
            case {"kind": str(kind), "items": list(items)} if kind.endswith("List"):
                yield from _objects(items)
            case {"kind": str()}:
                yield document
            case _:
                raise ValueError(f"document {number} is not a Kubernetes manifest: it has no kind")


def title(document: Json) -> str:
    metadata = document.get("metadata")
    name = isinstance(metadata, dict) and (metadata.get("name") or metadata.get("generateName"))
    return f"{document['kind']} {name}" if name else str(document["kind"])
