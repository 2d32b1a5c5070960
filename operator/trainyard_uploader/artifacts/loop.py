"""The thread that looks after a pod's artifacts: it goes back before an attempt, uploads, and answers each round."""

import functools
import time
from pathlib import Path

from trainyard_agent import JobError
from trainyard_agent.store import writers
from trainyard_checkpoint.storage.errors import NOT_FOUND
from trainyard_store.file_sets import FileSet
from trainyard_store.job_folder import JobFolder
from trainyard_uploader.artifacts import going_back
from trainyard_uploader.artifacts.committing import Sets
from trainyard_uploader.artifacts.ledger import Ledger, Version
from trainyard_uploader.artifacts.newer_files import NewerFiles
from trainyard_uploader.artifacts.publishing import Publisher
from trainyard_uploader.artifacts.tree import Tree
from trainyard_uploader.link import AgentGone, FileTrouble, Link, Task

SCAN_SHARE, BUSY_SCAN_SHARE = 0.003, 0.05
"""How much of a core the scans may take while the files rest, and while a change waits to be quiet."""
GROWTH_SECONDS = 30
"""How often logs go up while nothing else changes."""
RESTLESS_SECONDS = 600
RETRY_SECONDS, WORKING_SECONDS = 2, 180


class Artifacts:
    def __init__(self, link: Link, folder: JobFolder, exchange: Path, quiet_seconds: float, origin: str | None) -> None:
        self._link, self._folder, self._exchange, self._origin = link, folder, exchange, origin
        self._quiet_seconds = quiet_seconds
        self._ledger, self._sets = Ledger.load(exchange), Sets(folder)
        self._tree = Tree(link, quiet_seconds, {path: old.stat for path, old in self._ledger.published.items()})
        self._newer = NewerFiles(link, folder, self._sets.prune_newer)
        self._publisher = Publisher(link, folder, self._tree, self._ledger, link.task.node_rank)
        self._answered = self._kept_apart = 0
        self._staged_at = time.monotonic()
        self._roots: list[str] | None = None if not self._ledger.attempt else []

    def run(self) -> None:
        while not self._link.ended:
            task, pause = self._link.task, float(RETRY_SECONDS)
            try:
                try:
                    pause, problem = self._act(task), self._newer.problem or self._restlessness()
                except (JobError, FileTrouble, OSError) as error:
                    problem = str(error)
                self._link.tell(artifactsProblem=problem)
            except AgentGone:
                pass
            self._link.wait(task, pause)
        self._sets.prune(self._link.task.stored)

    def _act(self, task: Task) -> float:
        """Do what is due, and return for how long nothing else will be."""
        if self._publisher.note_recorded(task.stored):
            self._ledger.save(self._exchange)
        moved = task.node != self._ledger.node and task.writers == writers.NONE
        if (task.attempt > self._ledger.attempt or moved) and not task.closed:
            if task.writers == writers.LEFTOVER:
                return RETRY_SECONDS
            self._begin(task)
            return 0
        self._link.tell(attempt=self._ledger.attempt, node=self._ledger.node)
        if task.agreed > self._sets.written and task.node_rank == 0:
            self._commit(task)
        self._tree.scan()
        self._note_new_roots()
        if task.closed:
            self._settle(task)
        else:
            self._publish(task)
        self._sets.prune(task.stored)
        if task.closed and self._newer.busy:
            return 0.05
        if self._tree.quiet:
            return max(min(1, self._quiet_seconds / 2), self._tree.cost / SCAN_SHARE)
        return max(min(1, self._quiet_seconds / 4), self._tree.cost / BUSY_SCAN_SHARE)

    def _begin(self, task: Task) -> None:
        """Go back to the last set. A program that names its first artifacts while it runs has nothing to go back to."""
        tree, ledger = self._tree, self._ledger
        if task.writers == writers.NONE:
            try:
                self._go_back(task)
            except (JobError, FileTrouble) as error:
                pruned = getattr(error, "reason", None) == NOT_FOUND and self._link.task.stored != task.stored
                if not (getattr(error, "retry", False) or pruned):
                    self._link.tell(fatal=str(error))
                raise
        ledger.attempt, ledger.node, ledger.offered, ledger.offered_in = task.attempt, task.node, {}, 0
        ledger.save(self._exchange)
        self._publisher = Publisher(self._link, self._folder, tree, ledger, task.node_rank)
        self._link.tell(attempt=task.attempt, node=task.node, readyAfter=None, news=False)

    def _go_back(self, task: Task) -> None:
        tree, ledger, own = self._tree, self._ledger, bool(task.stored)
        target, data = self._sets.get(task.stored) if own else FileSet(), self._folder.data
        tree.scan(target.roots)
        if self._origin and not own:
            target, data = going_back.set_to_start_from(self._origin, self._folder, tree.roots)
            tree.scan(target.roots)
        if self._roots is None and not own:  # under --local, what artifacts.from replaces may be the only copy
            self._newer.keep({path: tree.files[path] for path in tree.files.keys() & target.entries}, 0, task.member)
        self._note_new_roots()
        if task.attempt > ledger.attempt:
            self._keep_newer_files(task)
        fetched = going_back.go_back(self._link, tree, ledger, target, data, own)
        tree.scan()
        tree.rest()
        ledger.published = going_back.as_published(tree, target, own, first=task.node_rank == 0)
        if fetched:
            source = f"set {task.stored}" if own else self._origin
            self._link.call("say", message=f"Restored {fetched:,} file{'s' * (fetched > 1)} of artifacts from {source}")

    def _note_new_roots(self) -> None:
        """Find the original files, at the start and whenever the program has named another path."""
        if self._tree.roots != self._roots:
            self._roots, old = self._tree.roots, {path: Version(stat) for path, stat in self._tree.untouched().items()}
            self._ledger.original = old | self._ledger.original

    def _publish(self, task: Task) -> None:
        tree, publisher = self._tree, self._publisher
        clean, asked = tree.writers in writers.CLEAN, task.asked > self._answered
        grown = (asked and task.final) or time.monotonic() > self._staged_at + GROWTH_SECONDS
        due = not publisher.is_staged or (grown and publisher.has_grown)
        if (tree.quiet or clean) and due and (task.final or not task.asked):
            self._link.tell(readyAfter=None)
            publisher.stage(functools.partial(self._is_wanted, task, time.monotonic()))
            self._staged_at = time.monotonic()
            tree.scan()
        quiet, clean = tree.quiet and publisher.is_staged, clean and publisher.is_staged
        ready = {"readyAfter": task.stored if quiet else None, "news": quiet and publisher.has_news}
        unfinished = tree.writers in writers.RUNNING or (
            (tree.quiet or tree.writers in writers.CLEAN) and not publisher.is_staged
        )
        if asked and not (task.final and unfinished):
            if quiet or (clean and task.final):
                publisher.offer(task.asked)
                self._ledger.save(self._exchange)
            self._answered = task.asked
            self._link.tell(answered=task.asked, quiet=quiet, clean=clean, **ready)
        self._link.tell(**ready)

    def _is_wanted(self, task: Task, began: float) -> bool:
        """Return whether an upload is to go on. One that has outlasted the storage's retries shows that it works."""
        if time.monotonic() > began + WORKING_SECONDS:
            self._link.tell(artifactsProblem=None)
        return self._link.task.attempt == task.attempt and not self._link.task.closed

    def _commit(self, task: Task) -> None:
        new, disputed = self._sets.commit(task.agreed, task.stored, task.attempt)
        sizes = [entry.size for entry in new.entries.values() if entry.kind != "folder"]
        written = {"number": task.agreed, "files": len(sizes), "bytes": sum(sizes), "onlyGrowth": new.only_growth}
        self._link.tell(written=written, **({"disputed": disputed[:5]} if disputed else {}))

    def _settle(self, task: Task) -> None:
        if self._tree.writers not in writers.RUNNING:
            self._keep_newer_files(task)
            if not self._newer.busy:
                self._link.tell(settled=self._ledger.attempt)

    def _keep_newer_files(self, task: Task) -> None:
        if self._kept_apart < self._ledger.attempt:
            self._newer.keep(
                going_back.newer_than_published(self._tree, self._ledger), self._ledger.attempt, task.member
            )
            self._kept_apart = self._ledger.attempt

    def _restlessness(self) -> str | None:
        if self._tree.quiet or time.monotonic() < self._tree.restless_since + RESTLESS_SECONDS + self._quiet_seconds:
            return None
        return f"the files have not rested for {self._quiet_seconds:g} s in the last {RESTLESS_SECONDS // 60} minutes"
