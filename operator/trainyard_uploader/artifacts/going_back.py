"""Makes the pod's files those of a set, before an attempt starts."""

import os
from collections.abc import Iterator
from dataclasses import replace

from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location
from trainyard_checkpoint.storage.errors import NOT_FOUND
from trainyard_store import file_sets, pieces
from trainyard_store.file_sets import Entry, FileSet, lies_in
from trainyard_store.job_folder import JobFolder, find_job, numbers_in
from trainyard_uploader.artifacts.ledger import Ledger, Version
from trainyard_uploader.artifacts.tree import Stat, Tree
from trainyard_uploader.link import Link


def set_to_start_from(origin: str, own: JobFolder, roots: list[str]) -> tuple[FileSet, Location]:
    """Return the newest set of the job that artifacts.from names, and the folder of its data.

    Only the paths that this job keeps are taken. If it names none, the other job's are, except that a local
    job lets no store choose a place outside the user's folder.
    """
    store, namespace, _ = own.location.uri.rsplit("/", 2)
    folder = JobFolder.at(origin) if "/" in origin else find_job(store, origin, namespace, but=own)
    if not (numbers := numbers_in(folder.sets, ".json")):
        raise JobError(NOT_FOUND, f"{folder.location} holds no set of artifacts. Check artifacts.from")
    found = file_sets.read(folder.sets / f"{numbers[-1]}.json")
    roots = roots or [
        root for root in found.roots if not (root.startswith("/") and "TRAINYARD_SHARED_FOLDER" in os.environ)
    ]
    entries = {path: entry for path, entry in found.entries.items() if lies_in(path, roots)}
    if found.entries and not entries:
        message = f"{folder.location} has artifacts only in {', '.join(found.roots)}. Name those in artifacts.paths"
        raise JobError(NOT_FOUND, message)
    return replace(found, roots=roots, entries=entries), folder.data


def newer_than_published(tree: Tree, ledger: Ledger) -> dict[str, Stat]:
    """Return the files that an attempt has written since the last set, apart from those on a user's volume."""
    known = {(path, version.stat) for files in (ledger.original, ledger.published) for path, version in files.items()}
    files = tree.files.items()
    return {path: stat for path, stat in files if (path, stat) not in known and not lies_in(path, tree.volumes)}


def go_back(link: Link, tree: Tree, ledger: Ledger, target: FileSet, data: Location, own: bool) -> int:
    """Remove and fetch files until the tree is the target, and return how many were fetched.

    Unless the target is one of the job's `own` sets, the files that were there from the start stay too.
    """
    wanted = {
        path: entry
        for path, entry in target.entries.items()
        if lies_in(path, tree.roots) and not lies_in(path, tree.volumes)
        if entry.kind != "link" or path not in tree.roots  # a root that is a link would be followed
    }
    in_place = {path for path, entry in wanted.items() if _is_in_place(path, entry, tree, ledger)}
    folders = {folder for path in wanted for folder in file_sets.parents(path)}
    for path, stat in sorted(tree.files.items(), reverse=True):
        original = path in ledger.original and ledger.original[path].stat == stat
        in_the_way = path in folders and stat.kind != "folder"  # a link would be written through
        stays = wanted[path].kind == stat.kind != "link" if path in wanted else original and not (own or in_the_way)
        if not (stays or path in in_place or lies_in(path, tree.volumes)):
            link.call("remove", path=path)
    missing = {path: entry for path, entry in wanted.items() if path not in in_place}
    for path, entry in sorted(missing.items()):
        if entry.kind != "file":
            link.call("make", path=path, target=entry.target if entry.kind == "link" else None)

    def receive(path: str, entry: Entry, content: Iterator[bytes]) -> None:
        with open(link.open("begin", path=path), "wb") as file:
            file.writelines(content)
        stat = Stat(*link.call("finish", path=path, mode=entry.mode, modified=entry.modified))
        (ledger.published if own else ledger.original)[path] = Version(stat, entry)

    files = {path: entry for path, entry in missing.items() if entry.kind == "file"}
    pieces.download(data, files, receive)
    return len(files)


def as_published(tree: Tree, target: FileSet, own: bool, first: bool) -> dict[str, Version]:
    """Return the files that the node need not publish, just after it has gone back.

    What was there from the start is published by the first member alone, and so is what lies on a user's volume.
    """
    if not own:
        return {} if first else {path: Version(stat) for path, stat in tree.files.items()}
    published: dict[str, Version] = {}
    for path, entry in target.entries.items():
        stat = tree.files.get(path)
        if not lies_in(path, tree.volumes):
            published |= {path: Version(stat, entry)} if stat else {}
        elif first:
            same = stat and (stat.kind, stat.size, stat.modified) == (entry.kind, entry.size, entry.modified)
            published[path] = Version(stat if stat and same else Stat(entry.kind, size=-1), entry)
    return published


def _is_in_place(path: str, entry: Entry, tree: Tree, ledger: Ledger) -> bool:
    stat = tree.files.get(path)
    if not stat or entry.kind != "file":
        return bool(stat and (stat.kind, stat.target) == (entry.kind, entry.target))
    known = (files[path] for files in (ledger.published, ledger.offered, ledger.original) if path in files)
    return any(version.stat == stat and version.entry and version.entry.content == entry.content for version in known)
