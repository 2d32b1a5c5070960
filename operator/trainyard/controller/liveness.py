"""Says when a member that does not report counts as lost, from its silence and from the other members' probes."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from trainyard.api.group import MemberRecord, Stage
from trainyard.api.status import Phase, Status
from trainyard.controller.group import group_of
from trainyard.controller.observation import Observation, ReceivedReport
from trainyard.controller.pods.state import PodState
from trainyard.protocol.reports import AgentState, Report

LAST_UPLOAD_SECONDS = 20
"""For how long the uploader may outlive the training container."""
RECHECK_SECONDS, DISPUTE_SECONDS = 2, 0.25
SLOW_STEPS = 3
"""Ranks that have stood still for the time of so many steps are taken to wait for the silent member."""


class Silence(NamedTuple):
    lost_at: float | None = None
    """When the member counts as lost, unless news comes before. It is None while nothing is expected of it."""
    unreached: bool = False
    """Whether that time follows from probes that got no answer."""
    excused: bool = False
    """Whether the member has been silent for too long, but answers probes and owes no report."""


def peers_by_id(addresses: Sequence[str]) -> dict[int, str | None]:
    """Return the addresses that each member probes. A member that has no address in the list probes none."""
    known = {member_id: address for member_id, address in enumerate(addresses) if address}
    ring = list(known.values())
    return {member_id: peers_of(place, ring) for place, member_id in enumerate(known)}


def peers_of(place: int, addresses: Sequence[str]) -> str | None:
    """Return the addresses that a member probes: its neighbours', and a far one, since neighbours may fail together."""
    count = len(addresses)
    others = dict.fromkeys(addresses[(place + step) % count] for step in (1, -1, count // 2))
    return " ".join(address for address in others if address != addresses[place]) or None


def _has_started(record: MemberRecord) -> bool:
    """Return whether the member of a running attempt was there at its start."""
    return record.rank is not None and not record.joining


class Liveness:
    """What one pass knows of which members are alive."""

    def __init__(self, observation: Observation, status: Status) -> None:
        self._observation, self._status, self._group = observation, status, group_of(status)
        self._settings = observation.settings

    def silence(self, record: MemberRecord, pod: PodState, received: ReceivedReport | None) -> Silence:
        if (since := self._silent_since(record, pod, received)) is None:
            return Silence()
        now, due = self._observation.now, since + self._settings.silence_seconds
        address = received.report.address if received else self._address_of(record)
        if not (address and self._group.addresses and self._settings.probe_seconds):
            return Silence(due)
        reached, unreached, dead_nodes = self._findings
        if address not in reached and (address in unreached or pod.node in dead_nodes):
            return Silence(min(due, since + self._settings.probe_seconds), unreached=True)
        if now < due and unreached:  # those that say it answers may have died with it, which will soon show
            return Silence(min(due, max(since + self._settings.probe_seconds, now + DISPUTE_SECONDS)))
        if now >= due and address in reached and self._needs_no_report and not (pod.deleting or record.joining):
            return Silence(now + RECHECK_SECONDS, excused=True)
        return Silence(due)

    def _silent_since(self, record: MemberRecord, pod: PodState, received: ReceivedReport | None) -> float | None:
        observation, last_sign = self._observation, None
        if received:
            last_sign = received.at
        elif not pod.accepted:
            last_sign = pod.scheduled_at
        elif observation.job.spec.has_agent and self._group.address and _has_started(record):
            last_sign = observation.listening_since  # its agent reported to an earlier operator
        if last_sign is None:
            return None
        if pod.exited_at:  # the agent has not fallen silent with its node, and its pod will say why it exited
            last_sign = max(last_sign, pod.exited_at + LAST_UPLOAD_SECONDS)
        return max(last_sign, observation.listening_since)

    def _address_of(self, record: MemberRecord) -> str | None:
        """Return the address of a member that has reported only to an earlier operator."""
        known = self._group.address and _has_started(record) and record.id < len(self._group.addresses)
        return self._group.addresses[record.id] if known else None

    @functools.cached_property
    def _heard(self) -> list[Report]:
        """The reports of the members that are not silent themselves."""
        recent = self._observation.now - self._settings.probe_seconds
        return [received.report for received in self._observation.reports.values() if received.at > recent]

    @functools.cached_property
    def _findings(self) -> tuple[set[str], set[str], set[str]]:
        """The addresses that answer some member, those that have stopped answering some, and the dead nodes."""
        reached = {address for report in self._heard for address in report.reached}
        unreached = {address for report in self._heard for address in report.unreached}
        gone = unreached - reached
        pods, reports = self._observation.pods, self._observation.reports.items() if gone else ()
        dead = (pods.get(name) for name, received in reports if received.report.address in gone)
        return reached, unreached, {pod.node for pod in dead if pod and pod.node and not pod.ended}

    @functools.cached_property
    def _needs_no_report(self) -> bool:
        """Whether the job is training, so that no member owes an answer to an order or holds the others up."""
        training = (self._status.phase, self._group.stage) == (Phase.RUNNING, Stage.RUNNING)
        if not training or self._group.hung_at or self._group.suspected_at:
            return False
        return not any(report.state == AgentState.COMPLETED or self._stands_still(report) for report in self._heard)

    def _stands_still(self, report: Report) -> bool:
        pace = report.pace
        limit = max(self._settings.silence_seconds / 2, SLOW_STEPS * (pace.seconds_per_step or 0))
        return pace.has_stepped and not pace.busy and pace.quiet_seconds > limit
