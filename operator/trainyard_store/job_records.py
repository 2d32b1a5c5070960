"""History's copies of the job itself: one for each attempt, and one of its end."""

from typing import Any

from trainyard_store import documents, segments
from trainyard_store.job_folder import JobFolder, numbers_in

END = "end.json"


def write(folder: JobFolder, job: dict[str, Any]) -> None:
    """Write the job under its attempt's number, so that a superseded attempt overwrites nothing of a later one."""
    name = END if "completionTime" in job["status"] else f"{job['status']['attempt']}.json"
    documents.write(folder.records / name, segments.VERSION, {"job": job})


def read_last(folder: JobFolder) -> dict[str, Any] | None:
    """Return the job as it was last recorded, or None if it never was."""
    if END in folder.records.names():
        return _read(folder, END)
    attempts = numbers_in(folder.records, ".json")
    return _read(folder, f"{attempts[-1]}.json") if attempts else None


def read_from(folder: JobFolder, attempt: int) -> dict[str, Any] | None:
    """Return the job as it was recorded in this attempt, or else in the first later one that has a record."""
    later = [number for number in numbers_in(folder.records, ".json") if number >= attempt]
    return _read(folder, f"{later[0]}.json") if later else None


def _read(folder: JobFolder, name: str) -> dict[str, Any]:
    match documents.read(folder.records / name, segments.VERSION):
        case {"job": {"metadata": {"name": str(), "namespace": str(), "uid": str()}, "spec": {}, "status": {}} as job}:
            return dict(job)
    raise documents.damaged(folder.records / name, "it holds no job")
