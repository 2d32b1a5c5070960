"""Turns the ends of a call on all pods into its values, or into the one error that explains the others."""

import contextlib
from typing import Any

from trainyard.api.reasons import Reason
from trainyard.client.calls import values
from trainyard.client.calls.following import Following, Outcome
from trainyard.client.calls.session import Session
from trainyard.client.errors import RankLost, RemoteError, TrainyardError


def values_of(following: Following, session: Session, name: str, attempt: int, faults_before: int) -> list[Any]:
    """Return the values that the ranks have sent, in the order of the ranks, or raise."""
    outcomes = list(following.outcomes.values())
    raised = min((found for found in outcomes if found.state == "raised"), key=_blame, default=None)
    if not following.ended:
        ending = session.ending_of(attempt)
        if not (raised and ending and ending.reason in (Reason.REFRESHING, Reason.EXCEPTION)):
            reason, why = (
                (ending and ending.reason) or "",
                (ending and ending.message) or "The status no longer says why",
            )
            raise RankLost(f"{name} was lost. {why}", reason)
    elif raised and session.job.spec.uses_ray:  # whose driver only raises when it loses a worker
        status = session.access.job().status
        if status.last_failure and status.failures + status.disruptions > faults_before:
            failure = status.last_failure
            raise RankLost(f"{name} lost a worker. {failure.message}", failure.reason) from _exception(raised, session)
    if raised:
        raise _exception(raised, session)
    if any(found.state == "cancelled" for found in outcomes):
        raise TrainyardError(f"{name} was cancelled")
    try:
        return [
            values.load(found.file, found.start)
            for found in sorted(outcomes, key=lambda found: found.rank)
            if found.start is not None
        ]
    except (ImportError, AttributeError) as error:
        raise TrainyardError(
            f"{name} has run, but its result cannot be unpickled here: {error}. Install that and ask for result(), "
            "or return plain values"
        ) from error


def leaves_group_unusable(following: Following) -> bool:
    """Return whether the ranks of a process group have left a call at different places, and keep no objects.

    New ranks then cost nothing but their imports. With objects, it is for the user to choose `restart`.
    """
    ends = [found.details for found in following.outcomes.values()]
    parted = following.interrupted or len({(end["state"], end.get("traceback"), end["joined"]) for end in ends}) > 1
    return parted and len(ends) > 1 and any(end["joined"] for end in ends) and not any(end["objects"] for end in ends)


def _blame(outcome: Outcome) -> tuple[bool, float]:
    """Order exceptions so that the cause comes first: a broken connection is a symptom of another rank's end."""
    return outcome.details["symptom"], outcome.details["at"]


def _exception(outcome: Outcome, session: Session) -> BaseException:
    """Return the rank's own exception, caused by a RemoteError, or only the latter if the first cannot come here."""
    where = "The driver" if session.job.spec.uses_ray else f"Rank {outcome.rank}"
    remote = RemoteError(f"{where} of {session.access.name}", outcome.rank, outcome.details["traceback"])
    with contextlib.suppress(Exception):
        if outcome.start is not None and isinstance(error := values.load(outcome.file, outcome.start), Exception):
            error.__cause__ = remote
            if isinstance(error, ModuleNotFoundError):
                error.add_note(f"{session.access.name} lacks it. Name its package in pip, or put it in the folder")
            return error
    return remote
