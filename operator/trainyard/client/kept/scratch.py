"""Removing what a throwaway job has stored."""

from trainyard.api.job import Job
from trainyard.client.errors import TrainyardError
from trainyard.client.kept import access
from trainyard_checkpoint.storage import Location, locate
from trainyard_checkpoint.storage.s3 import S3Object


def remove(uri: str, job: Job) -> str | None:
    """Delete a folder of the job's with all that is in it. Return why this machine cannot, or None."""
    if "://" not in uri or uri.startswith("file://"):
        return "it lies on a volume"
    try:
        access.folder_of(job)  # which finds the job's S3 server, and gives up early on one that only pods reach
        with access.explained():
            _remove(locate(uri))
    except TrainyardError as error:
        return str(error)
    return None


def _remove(location: Location) -> None:
    if not isinstance(location, S3Object):
        location.delete_folder()
        return
    for name in location.names():
        _remove(location / name)
    location.delete()
