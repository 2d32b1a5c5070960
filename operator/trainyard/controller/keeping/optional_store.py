"""Lets a job do without a store that it never asked for, where its namespace has no room for the uploader."""

import contextlib
import re

from trainyard.api.pod_fields import amount
from trainyard.api.reasons import Reason
from trainyard.api.status import Status
from trainyard.controller import warnings
from trainyard.controller.group import with_group
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation, Refusal
from trainyard.controller.plan import Decision
from trainyard.controller.runtime import Runtime
from trainyard.runtimes import stores

PAUSE_SECONDS = 0.5
"""The pass that learns of a refusal must create nothing, since it could not act on a second one."""
LIMIT_RANGE = re.compile(r"(cpu|memory) (usage|max limit to request ratio) per (Container|Pod)")
QUOTA = re.compile(r"exceeded quota: .*, requested: (\S+), used: \S+, limited: (\S+)")
AMOUNT = re.compile(r"([\w.]*(?:cpu|memory))=([^,]+)")


def given_up(
    status: Status, refusal: Refusal, members: list[Member], observation: Observation, runtime: Runtime
) -> Decision | None:
    """Return the job without its store if no wait would make room for its pods, and otherwise None."""
    spec = observation.job.spec
    if not status.store or spec.store or stores.keeps_files(spec) or status.attempts:
        return None
    if not (LIMIT_RANGE.search(refusal.message) or _exceeds_whole_quota(refusal.message, len(members))):
        return None
    message = f"The job keeps no history, since its pods were refused with the uploader in them: {refusal.message}"
    status = runtime.replace(status, [member for member in members if member.pod])
    status = with_group(status.but(store=None, store_endpoint=None), retry_at=observation.now + PAUSE_SECONDS)
    return warnings.warn(status, {Reason.HISTORY_NOT_KEPT: message})


def _exceeds_whole_quota(message: str, pods: int) -> bool:
    with contextlib.suppress(ValueError, KeyError):
        if found := QUOTA.search(message):
            requested, limited = (dict(AMOUNT.findall(amounts)) for amounts in found.groups())
            return any(pods * amount(each) > amount(limited[name]) for name, each in requested.items())
    return False
