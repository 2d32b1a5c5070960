"""Files on HDFS, through hdfs-native."""

from __future__ import annotations

import contextlib
import io
import posixpath
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, TypeVar, cast

from trainyard_checkpoint.storage.download import Response, download
from trainyard_checkpoint.storage.folder import PARTIAL
from trainyard_checkpoint.storage.hdfs_client import bounded, client, note_read
from trainyard_checkpoint.storage.hdfs_errors import THROUGH_A_FILE, explained
from trainyard_checkpoint.storage.hdfs_upload import Upload
from trainyard_checkpoint.storage.location import Location
from trainyard_checkpoint.storage.retries import retried

T = TypeVar("T")


@dataclass(frozen=True)
class HdfsPath(Location):
    authority: str
    """host:port, a nameservice, or nothing for fs.defaultFS."""
    path: str = "/"

    @property
    def uri(self) -> str:
        return f"hdfs://{self.authority}{self.path}"

    def __truediv__(self, name: str) -> HdfsPath:
        return HdfsPath(self.authority, posixpath.normpath("/" + f"{self.path}/{name}".lstrip("/")))

    def names(self) -> list[str]:
        def listing(hdfs: Any) -> list[str]:
            if not _exists(hdfs, self.path, folder=True):
                return []
            try:
                return [posixpath.basename(status.path) for status in hdfs.list_status(self.path)]
            except FileNotFoundError:
                return []

        return sorted(name for name in self._call("list", listing) if not name.startswith(PARTIAL))

    def size(self) -> int:
        return self._call("read", lambda hdfs: len(hdfs.read(self.path)))

    def open(self, start: int = 0, length: int | None = None) -> BinaryIO:
        return download(self.uri, self._request, lambda: explained("read", self.uri), start, length)

    @contextlib.contextmanager
    def create(self) -> Iterator[BinaryIO]:
        with self.create_through(self / ".." / f"{PARTIAL}{uuid.uuid4().hex}", parents=True) as stream:
            yield stream

    @contextlib.contextmanager
    def create_through(self, draft: HdfsPath, *, parents: bool) -> Iterator[BinaryIO]:
        """Write `draft`, then rename it to this path. Without `parents`, a missing folder raises DataNotFound."""
        upload = Upload(self.authority, draft.path, self.uri, parents=parents)
        try:
            yield cast(BinaryIO, upload)
            upload.finish()
            self.move_from(draft, overwrite=True)
        except BaseException:
            upload.close()
            with contextlib.suppress(Exception):  # tried once: the error that led here matters more
                bounded(lambda: client(self.authority).delete(draft.path))
            raise

    def delete(self) -> None:
        self._call("delete", lambda hdfs: hdfs.delete(self.path))

    def delete_folder(self) -> None:
        self._call("delete", lambda hdfs: hdfs.delete(self.path, recursive=True))

    def exists(self) -> bool:
        return self._call("read", lambda hdfs: _exists(hdfs, self.path))

    def make_folder(self, *, parents: bool) -> None:
        self._call("write", lambda hdfs: hdfs.mkdirs(self.path, create_parent=parents))

    def move_from(self, source: HdfsPath, *, overwrite: bool) -> bool:
        """Rename `source` to this path atomically, and return False if the path is taken.

        No other writer may use one of the two names, or a retry could mistake that writer's rename for its own.
        """
        tries = 0

        def rename(hdfs: Any) -> bool:
            nonlocal tries
            tries += 1
            try:
                hdfs.rename(source.path, self.path, overwrite)
            except FileExistsError:
                return False
            except FileNotFoundError:
                if tries == 1 or not _exists(hdfs, self.path):  # else an earlier try worked, unanswered
                    raise
            return True

        return self._call("write", rename)

    def _call(self, action: str, operation: Callable[[Any], T]) -> T:
        def attempt() -> T:
            with explained(action, self.uri):
                return bounded(lambda: operation(client(self.authority)))

        return retried(attempt)

    def _request(self, start: int, stop: int | None) -> Response:
        def request() -> Response:
            hdfs = client(self.authority)
            status, file = hdfs.get_file_info(self.path), hdfs.read(self.path)
            length = max(0, (len(file) if stop is None else min(stop, len(file))) - start)
            body = _Packets(file.read_range_stream(start, length)) if length else io.BytesIO()
            return Response(body, length, f"{status.length}-{status.modification_time}")

        return bounded(request)


class _Packets:
    """Turns hdfs-native's stream of packets into a body with read() and close()."""

    def __init__(self, packets: Iterator[bytes]) -> None:
        self._packets = packets
        self._received = io.BytesIO()

    def read(self, size: int) -> bytes:
        if data := self._received.read(size):
            return data
        self._received = io.BytesIO(bounded(lambda: self._gather(size)))
        return self._received.read(size)

    def close(self) -> None:
        self._packets = iter(())

    def _gather(self, size: int) -> bytes:
        gathered = []
        while size > 0 and (packet := next(self._packets, None)) is not None:
            gathered.append(packet)
            size -= len(packet)
        note_read()
        return b"".join(gathered)


def _exists(hdfs: Any, path: str, *, folder: bool = False) -> bool:
    try:
        return bool(hdfs.get_file_info(path).isdir or not folder)
    except FileNotFoundError:
        return False
    except RuntimeError as error:
        if THROUGH_A_FILE.search(str(error)):
            return False
        raise
