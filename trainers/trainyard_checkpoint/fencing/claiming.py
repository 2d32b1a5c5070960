"""Taking a location for this run: at once inside a job, and at the first save outside one."""

from __future__ import annotations

import functools

from trainyard_agent import JobError
from trainyard_checkpoint import errors
from trainyard_checkpoint.fencing import Head
from trainyard_checkpoint.fencing.store import ManifestCheck, Store
from trainyard_checkpoint.ranks import Ranks
from trainyard_checkpoint.storage.folder import LocalPath, is_lasting
from trainyard_checkpoint.storage.retries import retried
from trainyard_checkpoint.storage.s3 import S3Object
from trainyard_checkpoint.warning import warn


def open_location(store: Store, ranks: Ranks, check: ManifestCheck) -> tuple[int | None, list[str]]:
    """Return the fencing number and the names of the committed checkpoints. Every rank calls this.

    Outside a job, nothing is claimed and the number is None, since the program may only want to read the model.
    """

    def open_or_connect() -> Head | None:
        if isinstance(store.folder, S3Object):
            store.folder.connect()  # the other ranks make their clients while they wait
        if not ranks.leads:
            return None
        return store.claim(check) if store.owner.in_job else store.look(check)

    number, owner, names, _ = ranks.broadcast(ranks.each(open_or_connect))
    if token := owner[-1]:
        _check_shared(store, ranks, number, token)
    if ranks.leads and store.owner.job and not is_lasting(store.folder):
        advice = "Set checkpoint.uri to S3 or HDFS, or to a folder on a claim in volumes"
        warn(errors.NOT_LASTING, f"checkpoints go to {store.folder}, which is lost with the pod. {advice}")
    return number if store.owner.in_job else None, names


def claim_late(store: Store, ranks: Ranks) -> int:
    """Claim a location that so far has only been read, and return the fencing number. Every rank calls this."""
    number, owner, *_ = ranks.leader(store.claim_unchanged)
    _check_shared(store, ranks, number, owner[-1])
    return int(number)


def _check_shared(store: Store, ranks: Ranks, number: int, token: str) -> None:
    """Raise on all ranks if one of them does not see the head that rank 0 sees in a folder."""

    def look(retry: bool = False) -> None:
        head = store.fence.read()
        if head is None or (head.owner.token != token and head.number <= number):
            message = f"rank {ranks.rank} does not see what rank 0 wrote in {store.folder}"
            advice = "Set checkpoint.uri to S3 or HDFS, or to a folder on a ReadWriteMany claim in volumes"
            raise JobError(errors.NOT_SHARED, f"{message}. {advice}", retry)

    def look_patiently() -> None:
        """Look with retries, since a shared volume may take a moment to show another node's writes."""
        try:
            retried(functools.partial(look, retry=True))
        except JobError:
            look()

    if isinstance(store.folder, LocalPath):
        ranks.each(look_patiently if is_lasting(store.folder) else look)
