"""Uploading a job's code archive to S3, and deleting it. The client deletes, since the operator never touches storage.

Each job gets an archive of its own, at STORE/jobs-ID/HASH-RANDOM.tar.gz, where ID stands for one namespace of one
cluster. So no other submission relies on an archive, and only that namespace's client ever deletes it.
"""

import contextlib
import re
import uuid
from collections.abc import Callable
from datetime import timedelta
from typing import IO

from trainyard.api import names
from trainyard.api.model import Json
from trainyard.client.apiserver.connection import Connection, path_of
from trainyard.client.code.code_store import Store
from trainyard.client.errors import Refused, TrainyardError

OWN_ARCHIVE = re.compile(r"s3://.+/jobs-(?P<id>[0-9a-f-]{36})/[0-9a-f]{64}-[0-9a-f]{32}\.tar\.gz")
KEEP = ".keep"
"""An archive is never deleted while an object has its name with this ending."""
SWEEP_AGE = timedelta(days=1)
"""How old an archive must be to be swept. A younger one may belong to a job that is about to be created."""
MAX_SWEPT = 100


class Upload:
    """The archive of one new job. The `spec` given must name the archive by its hash alone, as a dry run does."""

    def __init__(self, connection: Connection, namespace: str, spec: Json) -> None:
        self._connection, self._namespace, self._store = connection, namespace, Store(spec)
        self.uri: str = spec["code"]["uri"]
        self._id = _namespace_id(connection, namespace)
        store, _, name = self.uri.removesuffix(".tar.gz").rpartition("/")
        self._folder = f"{store}/jobs-{self._id}/"
        self._same_code = f"{self._folder}{name}-"
        if self._id:  # else the archive stays where all jobs share it, and is never deleted
            self.uri = f"{self._same_code}{uuid.uuid4().hex}.tar.gz"

    def send(self, file: IO[bytes]) -> None:
        """Upload the archive, unless S3 can copy it from another job that has the same code."""
        with contextlib.suppress(TrainyardError):
            if twin := next(filter(OWN_ARCHIVE.fullmatch, self._store.list(self._same_code)), None):
                self._store.copy(twin, self.uri)
                return
        self._store.upload(file, self.uri)

    def remove(self) -> None:
        """Delete the archive of a job that was not created after all."""
        if self._id:
            with contextlib.suppress(TrainyardError):
                self._store.delete(self.uri)

    def sweep(self) -> None:
        """Delete this namespace's old archives whose jobs went by kubectl or by their TTL. Age is by S3's clock."""
        if not self._id:
            return
        with contextlib.suppress(TrainyardError):
            written = self._store.list(self._folder)
            now = written.get(self.uri)
            old = [uri for uri, time in written.items() if now and now - time > SWEEP_AGE]
            old = [uri for uri in old if OWN_ARCHIVE.fullmatch(uri) and uri + KEEP not in written]
            used = _in_use(self._connection, self._namespace) if old else set()
            self._store.delete(*[uri for uri in old if uri not in used][:MAX_SWEPT])


def release(connection: Connection, deleted: Json) -> None:
    """Delete a deleted job's archive, if its own namespace uploaded it and no other job names it. This never fails."""
    uri, namespace = _uri_of(deleted["spec"]), deleted["metadata"]["namespace"]
    if not (own := OWN_ARCHIVE.fullmatch(uri)):
        return
    with contextlib.suppress(TrainyardError):
        if own["id"] == _namespace_id(connection, namespace) and uri not in _in_use(connection, namespace):
            store = Store(deleted["spec"])
            if uri + KEEP not in store.list(uri):
                store.delete(uri)


def keep_if_borrowed(spec: Json, say: Callable[[str], None]) -> None:
    """Mark another job's archive that a copied manifest names, since that job's client may not see the copy."""
    if not OWN_ARCHIVE.fullmatch(uri := _uri_of(spec)):
        return
    try:
        Store(spec).touch(uri + KEEP)
    except TrainyardError as error:
        say(f"Warning: code.uri may be deleted with the job that it was uploaded for, until it is marked: {error}")


def _namespace_id(connection: Connection, namespace: str) -> str | None:
    """Return an ID that no other namespace has, on any cluster, or None if the user may not read it.

    The ID is the UID of the ConfigMap that Kubernetes puts in each namespace. Few users may read the Namespace itself.
    """
    try:
        return str(connection.request("GET", path_of("configmaps", namespace, "kube-root-ca.crt"))["metadata"]["uid"])
    except Refused:
        return None


def _in_use(connection: Connection, namespace: str) -> set[str]:
    """Return the archives that jobs name: in all namespaces if the user may list them, else in this one."""
    try:
        jobs = connection.items(path_of(names.PLURAL, None))
    except Refused:
        jobs = connection.items(path_of(names.PLURAL, namespace))
    return {_uri_of(job["spec"]) for job in jobs}


def _uri_of(spec: Json) -> str:
    return str(spec.get("code", {}).get("uri", ""))
