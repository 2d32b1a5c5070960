"""The KeptJob class, through which programs and the command read one job's history and artifacts."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.client.errors import TrainyardError
from trainyard.client.kept import access, download, logs, metrics
from trainyard.client.kept.download import Fetched
from trainyard.client.kept.metrics import Row
from trainyard.client.ranks import Choice
from trainyard.client.records import LogLine, parse_job
from trainyard.client.usage import RankUsage
from trainyard_store import job_folder, job_records
from trainyard_store.job_folder import JobFolder


@dataclass(frozen=True)
class KeptJob:
    """A job as its store has it. Reading never changes the store."""

    job: Job
    folder: JobFolder

    @classmethod
    def of(cls, job: Job) -> "KeptJob":
        """Open the store of a job that the cluster still has."""
        return cls(job, access.folder_of(job))

    @classmethod
    def as_recorded(cls, job: Job) -> "KeptJob":
        """Open the store in which this record of a job was found."""
        return cls(job, JobFolder.at(job.status.store or ""))

    @classmethod
    def find(cls, store: str, name: str, namespace: str | None = None) -> "KeptJob":
        """Open the newest job of this name in a store, with no cluster."""
        with access.explained():
            folder = job_folder.find_job(store, name, namespace)
            if not (manifest := _manifest_in(folder)):
                raise TrainyardError(f"{folder.location} holds no record of its job")
        return cls(parsed(manifest), folder)

    def manifest(self) -> Json | None:
        """Return the job as it was last recorded."""
        with access.explained():
            return _manifest_in(self.folder)

    def logs(
        self, *, attempt: int | None = None, rank: int | None = None, tail: int | None = None, containing: str = ""
    ) -> Iterator[LogLine]:
        """Yield the lines of one attempt or of all, merged by time. `tail` counts in each node.

        A line with `gap` set is a note that lines are missing.
        With `containing`, only the lines that hold this text count, whatever the case of its ASCII letters.
        """
        choice = replace(Choice.of(self.job, rank), text=containing.encode().lower())
        with access.explained():
            yield from logs.lines(self.job.status, self.folder, choice, attempt, tail)

    def metrics(self) -> list[Row]:
        """Return a row for each step. Of a step that was done again, the last attempt's values count."""
        with access.explained():
            return metrics.rows(self.folder)

    def usage(self) -> list[RankUsage]:
        """Return what each rank used, measured every 10 s."""
        with access.explained():
            return metrics.usage(self.folder)

    def last_usage(self) -> list[RankUsage]:
        with access.explained():
            return metrics.last_usage(self.folder)

    def download(self, folder: str | os.PathLike[str], all_newer: bool = False) -> Fetched:
        """Write the last whole set of artifacts, the files that are newer, and the job's output into a folder."""
        with access.explained():
            return download.everything(self.job, self.folder, Path(folder), all_newer)


def manifests_in(store: str, namespace: str | None = None) -> list[Json]:
    """Return each job of a store as it was last recorded, the oldest first."""
    with access.explained(), ThreadPoolExecutor(8) as threads:
        return list(filter(None, threads.map(_manifest_in, job_folder.all_jobs(store, namespace))))


def parsed(manifest: Json) -> Job:
    try:
        return parse_job(manifest | {"metadata": manifest["metadata"] | {"resourceVersion": "0"}})
    except (ValueError, LookupError, TypeError) as error:
        raise TrainyardError(f"a job's record in {manifest['status']['store']} is damaged: {error}") from None


def _manifest_in(folder: JobFolder) -> Json | None:
    """Return the job's record, with the place at which it was found, since a store may have been moved."""
    record = job_records.read_last(folder)
    return record and record | {"status": record["status"] | {"store": folder.location.uri}}
