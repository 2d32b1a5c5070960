"""Uploads a node's changes ahead of a round, and offers them when the operator asks."""

import contextlib
import functools
from collections.abc import Callable

from trainyard_agent import JobError
from trainyard_store import file_sets
from trainyard_store.file_sets import Entry, FileSet
from trainyard_store.job_folder import JobFolder
from trainyard_uploader.artifacts.ledger import Ledger, Version
from trainyard_uploader.artifacts.tree import Tree
from trainyard_uploader.artifacts.upload import Changed, Source, Upload
from trainyard_uploader.link import FileTrouble, Link


class Publisher:
    """Publishes one node's changes in one attempt."""

    def __init__(self, link: Link, folder: JobFolder, tree: Tree, ledger: Ledger, node: int) -> None:
        self._link, self._folder, self._tree, self._ledger, self._node = link, folder, tree, ledger, node
        self._staged = dict(ledger.published)
        """The files as they were last uploaded."""
        self._staged_version = self._published_version = self._offered_version = -1
        self._unrecorded: set[str] = set()
        """Data objects of this node that no recorded set uses."""

    @property
    def is_staged(self) -> bool:
        """Whether the files are uploaded as they are now, except that logs may have grown since."""
        return self._staged_version == self._tree.version

    @property
    def has_grown(self) -> bool:
        return self._tree.files != {path: version.stat for path, version in self._staged.items()}

    @property
    def has_news(self) -> bool:
        return bool(self._changes() or self._ledger.published.keys() - self._staged.keys())

    def stage(self, wanted: Callable[[], bool]) -> None:
        """Upload what differs from the last upload. A file that changes meanwhile is left for the next call."""
        files, version = self._tree.files, self._tree.version
        staged = {path: old for path, old in self._staged.items() if path in files}
        changed = [path for path, stat in files.items() if path not in staged or staged[path].stat != stat]
        upload = Upload(self._folder.data, self._ledger.attempt, self._node, wanted)
        try:
            entries = upload.run({path: self._source(path, staged.get(path)) for path in changed})
        finally:
            self._unrecorded |= upload.written
        for path, entry in entries.items():
            old = staged[path].entry if path in staged else None
            unchanged = old and (old.content, old.mode) == (entry.content, entry.mode)
            staged[path] = Version(files[path], old if unchanged else entry)
        self._staged = staged
        self._staged_version = version if len(entries) == len(changed) else -1
        self._drop_unused()

    def offer(self, number: int) -> None:
        """Write this node's part of a round's set."""
        ledger = self._ledger
        changes, deleted = self._changes(), dict.fromkeys(ledger.published.keys() - self._staged.keys(), self._node)
        if changes or deleted:
            only_growth = self._staged_version == self._published_version
            part = FileSet(ledger.attempt, self._tree.roots, changes, deleted, only_growth)
            file_sets.write(self._folder.parts / str(number) / f"{self._node}.json", part)
        ledger.offered_in, ledger.offered, self._offered_version = number, dict(self._staged), self._staged_version

    def note_recorded(self, number: int) -> bool:
        """Take the offered files for published if this is their round's set, and return whether it was."""
        ledger = self._ledger
        if not number or number != ledger.offered_in:
            return False
        self._unrecorded -= _data_names(ledger.offered)
        ledger.published, ledger.offered, ledger.offered_in = ledger.offered, {}, 0
        self._published_version = self._offered_version
        return True

    def _changes(self) -> dict[str, Entry]:
        published = self._ledger.published
        return {
            path: version.entry
            for path, version in self._staged.items()
            if version.entry and (path not in published or published[path].entry != version.entry)
        }

    def _source(self, path: str, old: Version | None) -> Source:
        stat, entry = self._tree.files[path], old.entry if old else None
        # Data from before this attempt is pruned once any node changes the path, so no new entry may build on it.
        own = entry and (entry.attempt, entry.node) == (self._ledger.attempt, self._node)
        earlier = entry.pieces if entry and (own or (entry.size, entry.mode) == (stat.size, stat.mode)) else ()
        return Source(stat, functools.partial(self._open, path), earlier, self._tree.is_log(path))

    def _open(self, path: str) -> int:
        try:
            return self._link.open("read", path=path)
        except FileTrouble as trouble:
            if trouble.missing:
                raise Changed from trouble
            raise

    def _drop_unused(self) -> None:
        with contextlib.suppress(JobError):
            for name in self._unrecorded - _data_names(self._staged) - _data_names(self._ledger.offered):
                (self._folder.data / name).delete()
                self._unrecorded.remove(name)


def _data_names(versions: dict[str, Version]) -> set[str]:
    return {piece.data for version in versions.values() if version.entry for piece in version.entry.pieces}
