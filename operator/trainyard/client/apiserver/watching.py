"""Watches that outlive broken connections."""

import json
import time
from collections.abc import Iterable, Iterator

from trainyard.api.model import Json
from trainyard.client.apiserver.connection import Connection
from trainyard.client.errors import Refused, Unreachable
from trainyard.client.feed import Stop

WATCH_SECONDS = 60
OUTAGE_SECONDS = 600
PAUSE_SECONDS = 1
EXPIRED = 410


def watch(
    connection: Connection, path: str, stop: Stop, expected: Iterable[str] = (), version: str = "", **selector: str
) -> Iterator[tuple[Json, bool]]:
    """Yield each object, now and at each change, together with whether it has been deleted.

    An object with an `expected` UID is yielded as deleted if it is missing from the start. With a resource `version`,
    only the changes since that version are yielded.
    """
    known: dict[str, Json] = {uid: {"metadata": {"uid": uid}} for uid in expected}
    failing_since = None
    while not stop.is_set():
        try:
            if not version:
                listing = connection.request("GET", path, None, **selector)
                yield from _differences(known, listing["items"])
                version, failing_since = listing["metadata"]["resourceVersion"], None
            query = {"watch": "1", "allowWatchBookmarks": "true", "timeoutSeconds": str(WATCH_SECONDS)} | selector
            for change in _changes(connection.stream(path, stop, resourceVersion=version, **query)):
                failing_since, body = None, change["object"]
                version = body.get("metadata", {}).get("resourceVersion", "")  # an error has none, so it lists again
                if change["type"] == "DELETED":
                    known.pop(body["metadata"]["uid"], None)
                    yield body, True
                elif change["type"] in ("ADDED", "MODIFIED"):
                    known[body["metadata"]["uid"]] = body
                    yield body, False
            failing_since = None
        except Unreachable:
            version, failing_since = "", failing_since or time.monotonic()
            if time.monotonic() > failing_since + OUTAGE_SECONDS:
                raise
        except Refused as error:
            if error.code != EXPIRED:
                raise
            version = ""
        stop.wait(PAUSE_SECONDS)


def _differences(known: dict[str, Json], listed: list[Json]) -> Iterator[tuple[Json, bool]]:
    now = {body["metadata"]["uid"]: body for body in listed}
    for uid in known.keys() - now.keys():
        yield known.pop(uid), True
    for uid, body in now.items():
        if uid not in known or known[uid]["metadata"] != body["metadata"]:
            known[uid] = body
            yield body, False


def _changes(chunks: Iterable[bytes]) -> Iterator[Json]:
    pending = b""
    for chunk in chunks:
        *lines, pending = (pending + chunk).split(b"\n")
        yield from map(json.loads, lines)
