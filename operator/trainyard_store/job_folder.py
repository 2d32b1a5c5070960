"""A job's own folder in a store: where each thing lies in it, and how to find it by the job's name."""

import re
from dataclasses import dataclass

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location, locate
from trainyard_checkpoint.storage.errors import NOT_FOUND

NAME = re.compile(r"(?P<job>[a-z][a-z0-9-]*)\.(?P<created>[0-9]{8}-[0-9]{6})\.[\w-]+", re.ASCII)
NAMESPACE = re.compile(r"[a-z0-9][a-z0-9-]*")


@dataclass(frozen=True)
class JobFolder:
    location: Location

    @classmethod
    def at(cls, uri: str) -> "JobFolder":
        return cls(locate(uri))

    @property
    def records(self) -> Location:
        return self.location / "history" / "job"

    @property
    def attempts(self) -> Location:
        return self.location / "history" / "attempts"

    def stream(self, attempt: int, kind: str) -> Location:
        """Return the folder of an attempt's segments of one kind: log or metrics."""
        return self.attempts / str(attempt) / kind

    @property
    def sets(self) -> Location:
        return self.location / "artifacts" / "sets"

    @property
    def parts(self) -> Location:
        return self.location / "artifacts" / "parts"

    @property
    def data(self) -> Location:
        return self.location / "artifacts" / "data"

    @property
    def newer(self) -> Location:
        return self.location / "artifacts" / "newer"


def numbers_in(folder: Location, suffix: str = "") -> list[int]:
    """Return the numbers that name the folder's entries, rising. Other entries are passed over."""
    stems = (name.removesuffix(suffix) for name in folder.names() if name.endswith(suffix))
    return sorted(int(stem) for stem in stems if re.fullmatch("0|[1-9][0-9]{0,17}", stem))


def all_jobs(store: str, namespace: str | None = None, name: str | None = None) -> list[JobFolder]:
    """Return the folders of a store's jobs, the oldest first. The URI of one job's own folder gives that job."""
    root = locate(store)
    if own := NAME.fullmatch(root.uri.rpartition("/")[2]):
        return [JobFolder(root)] if name in (None, own["job"]) else []
    spaces = [namespace] if namespace else list(filter(NAMESPACE.fullmatch, root.names()))
    found = [(match, space) for space in spaces for match in map(NAME.fullmatch, (root / space).names()) if match]
    chosen = sorted((match["created"], space, match[0]) for match, space in found if name in (None, match["job"]))
    return [JobFolder(root / space / folder) for _, space, folder in chosen]


def find_job(store: str, name: str, namespace: str | None = None, but: JobFolder | None = None) -> JobFolder:
    """Return the folder of the newest job of this name."""
    if not (found := [folder for folder in all_jobs(store, namespace, name) if folder != but]):
        where = f" of the namespace {namespace}" if namespace else ""
        raise JobError(NOT_FOUND, f"{locate(store)} holds no job {name}{where}. trainyard list --store shows its jobs")
    if len(spaces := sorted({folder.location.uri.split("/")[-2] for folder in found})) > 1:
        raise JobError(NOT_FOUND, f"the namespaces {', '.join(spaces)} each have a job {name}. Choose one with -n")
    return found[-1]
