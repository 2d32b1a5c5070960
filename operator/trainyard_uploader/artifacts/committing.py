"""The first member's work: it writes each set that the nodes have agreed on, and prunes what that set replaces."""

import contextlib

from trainyard_agent import JobError
from trainyard_store import file_sets
from trainyard_store.file_sets import FileSet
from trainyard_store.job_folder import JobFolder, numbers_in

NEWER_ATTEMPTS = 3
"""For how many attempts the files that were newer than a set are kept."""


class Sets:
    """The job's sets, of which the last one used is kept in memory."""

    def __init__(self, folder: JobFolder) -> None:
        self._folder = folder
        self._known = {0: FileSet()}
        self.written = 0
        """The number of the last set that this process has written."""
        self._replaced: set[str] | None = None
        """The data that the written set makes useless, once the status names that set."""
        self._swept_in = 0

    def get(self, number: int) -> FileSet:
        if number not in self._known:
            self._known = {number: file_sets.read(self._folder.sets / f"{number}.json") if number else FileSet()}
        return self._known[number]

    def commit(self, number: int, stored: int, attempt: int) -> tuple[FileSet, list[str]]:
        """Write the round's set, and return it with the paths that two nodes wrote differently."""
        base, folder = self.get(stored), self._folder.parts / str(number)
        parts = [(node, file_sets.read(folder / f"{node}.json")) for node in numbers_in(folder, ".json")]
        new, disputed = file_sets.merged(base, attempt, parts)
        file_sets.write(self._folder.sets / f"{number}.json", new)
        self._known, self.written = {stored: base, number: new}, number
        self._replaced = base.data_names().union(*(part.data_names() for _, part in parts)) - new.data_names()
        return new, disputed

    def prune(self, stored: int) -> None:
        """Delete what the recorded set has replaced.

        Every later attempt starts from this set or a later one, so even a superseded attempt may do that.
        """
        if stored != self.written or self._replaced is None:
            return
        folder, current, replaced, self._replaced = self._folder, self.get(stored), self._replaced, None
        with contextlib.suppress(JobError):  # a job may lack the right to delete, which costs only space
            for number in filter(stored.__gt__, numbers_in(folder.sets, ".json")):
                (folder.sets / f"{number}.json").delete()
            for name in replaced | self._left_by_earlier_attempts(current):
                (folder.data / name).delete()
            for number in filter(stored.__ge__, numbers_in(folder.parts)):
                (folder.parts / str(number)).delete_folder()

    def prune_newer(self, attempt: int) -> None:
        with contextlib.suppress(JobError):
            earlier = [number for number in numbers_in(self._folder.newer) if number <= attempt]
            for number in earlier[:-NEWER_ATTEMPTS]:
                (self._folder.newer / str(number)).delete_folder()

    def _left_by_earlier_attempts(self, current: FileSet) -> set[str]:
        if self._swept_in == current.attempt:
            return set()
        self._swept_in, data = current.attempt, self._folder.data
        earlier = filter(current.attempt.__gt__, numbers_in(data))
        return {f"{n}/{name}" for n in earlier for name in (data / str(n)).names()} - current.data_names()
