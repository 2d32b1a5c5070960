"""The settings under which kopf watches and does nothing else."""

import itertools
from collections.abc import Iterator

import kopf

from trainyard.api import names
from trainyard.cluster.client import TIMEOUT_SECONDS
from trainyard.cluster.connection import CONNECT_SECONDS

RENEW_SECONDS = 10
"""The API server ends each watch after this long. A watch that stays open longer is dead."""


class _Backoffs:
    """The pauses between retries. They never run out, since kopf ends the process after the last one."""

    def __iter__(self) -> Iterator[float]:
        return itertools.chain((0.1, 0.3, 1), itertools.repeat(2))


class _NoDiffBase(kopf.MultiDiffBaseStorage):
    """A storage that computes no diffs. The default copies each event's object often, which is half of kopf's cost."""

    def build(self, **_: object) -> kopf.BodyEssence:
        return {}


def for_watching() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.watching.label_selectors["v1", "pods"] = names.JOB_LABEL
    settings.watching.server_timeout, settings.watching.client_timeout = RENEW_SECONDS, RENEW_SECONDS + 3
    settings.networking.connect_timeout, settings.networking.request_timeout = CONNECT_SECONDS, TIMEOUT_SECONDS
    settings.networking.error_backoffs = _Backoffs()
    settings.queueing.idle_timeout = 0.1  # an idle worker holds its object's last event
    settings.persistence.diffbase_storage = _NoDiffBase([])
    settings.persistence.progress_storage = kopf.MultiProgressStorage([])
    settings.scanning.disabled = True
    settings.posting.enabled = False
    return settings
