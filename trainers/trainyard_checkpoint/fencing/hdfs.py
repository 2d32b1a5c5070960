"""The steps of fencing by renaming, on HDFS, which makes missing parents unless it is told not to."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Iterator

from trainyard_agent import JobError
from trainyard_checkpoint.fencing.staging import OvertakenError, StagingFence
from trainyard_checkpoint.storage.errors import NOT_FOUND
from trainyard_checkpoint.storage.hdfs import HdfsPath


class HdfsFence(StagingFence[HdfsPath]):
    def _exists(self, folder: HdfsPath) -> bool:
        return folder.exists()

    def _make_folder(self, folder: HdfsPath, *, parents: bool) -> None:
        with _racing():
            folder.make_folder(parents=parents)

    def _rename(self, source: HdfsPath, target: HdfsPath) -> None:
        with _racing():
            if not target.move_from(source, overwrite=False):
                raise OvertakenError

    def _replace(self, file: HdfsPath, data: bytes, drafts: HdfsPath) -> None:
        # An older draft's rename, which timed out, could otherwise still succeed and replace this head.
        for name in drafts.names():
            (drafts / name).delete()
        with _racing(), file.create_through(drafts / uuid.uuid4().hex, parents=False) as stream:
            stream.write(data)


@contextlib.contextmanager
def _racing() -> Iterator[None]:
    try:
        yield
    except JobError as error:
        if error.reason == NOT_FOUND:
            raise OvertakenError from None
        raise
