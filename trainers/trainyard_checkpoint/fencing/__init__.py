"""Letting only one attempt commit to a checkpoint location."""

from trainyard_agent import JobError
from trainyard_checkpoint.fencing.fence import Fence, Head, Owner
from trainyard_checkpoint.fencing.folder import FolderFence
from trainyard_checkpoint.fencing.hdfs import HdfsFence
from trainyard_checkpoint.fencing.s3 import S3Fence
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import INVALID_PARAMETERS
from trainyard_checkpoint.storage.folder import LocalPath
from trainyard_checkpoint.storage.hdfs import HdfsPath
from trainyard_checkpoint.storage.s3 import S3Object

__all__ = ["Fence", "Head", "Owner", "fence_for"]


def fence_for(folder: Location) -> Fence:
    """Return the fence for the folder's kind of storage."""
    if isinstance(folder, S3Object):
        return S3Fence(folder)
    if isinstance(folder, HdfsPath):
        return HdfsFence(folder)
    if isinstance(folder, LocalPath):
        return FolderFence(folder)
    raise JobError(INVALID_PARAMETERS, f"{folder} cannot hold checkpoints. Set checkpoint.uri to S3, HDFS or a folder")
