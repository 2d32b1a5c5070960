"""Finds the rank that slows a synchronous job down: the others wait for it in step after step, and it does not wait."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from trainyard.api.reasons import Reason
from trainyard.api.status import Status, Straggler
from trainyard.controller import warnings
from trainyard.controller.members import Member
from trainyard.controller.plan import Decision
from trainyard.protocol.reports import RankWaiting, Waiting

SECONDS, LEAST_SPANS = 30, 5
COST = 0.1
"""A straggler costs the job more than this share of the whole time."""
USUAL_COST = 0.08
"""A straggler also costs more than this share of most spans, unlike a rank that saves now and then."""
EASED = 0.5
"""Both limits are multiplied by this for a known straggler, so that the status does not flicker."""
MAX_PEERS = 16
"""So many of the other ranks stand for all, which keeps a pass over a large job short."""
NOTEWORTHY_PERCENT = 5
UNKNOWN, NONE, ALL = "-", ord("a"), ord("z")


class _Rank(NamedTuple):
    member: Member
    reported: RankWaiting
    letters: bytes
    """The part of RankWaiting.waiting that the spans cover: a letter for each second."""


def follow(status: Status, members: list[Member]) -> Decision:
    """Show the present straggler in the status, and warn of the attempt's first."""
    known, found = status.straggler, find(members, status.straggler)
    if not found:
        return Decision(status.but(straggler=None))
    if known and known.rank == found.rank and abs(known.cost_percent - found.cost_percent) < NOTEWORTHY_PERCENT:
        return Decision(status)
    node, line = f" on {found.node}" * bool(found.node), f" Its time goes to {found.place}." * bool(found.place)
    message = f"Rank {found.rank} (pod {found.pod}{node}) costs the job {found.cost_percent}% of its time.{line}"
    return warnings.warn(status.but(straggler=found), {Reason.STRAGGLER: message})


def find(members: list[Member], known: Straggler | None = None) -> Straggler | None:
    reports = [(member, member.current.waiting) for member in members if member.current and member.current.waiting]
    if not (edges := _edges([waiting for _, waiting in reports])):
        return None
    ranks = []
    for member, waiting in reports:
        start = len(waiting.stepped) - (waiting.until - edges[0])
        for reported in waiting.ranks if start >= 0 else ():
            letters = reported.waiting[start : start + edges[-1] - edges[0]]
            if len(letters) == edges[-1] - edges[0] and UNKNOWN not in letters:
                ranks.append(_Rank(member, reported, letters.encode()))
    if len(ranks) < 2:
        return None
    suspect, *others = sorted(ranks, key=lambda rank: sum(rank.letters))
    peers = others[:: 1 + len(others) // MAX_PEERS]
    spans = [slice(begin - edges[0], end - edges[0]) for begin, end in pairwise(edges)]
    cost, usual = _cost(suspect, peers, slice(None)), median(_cost(suspect, peers, span) for span in spans)
    share = EASED if known and known.rank == suspect.reported.rank else 1
    if cost <= COST * share or usual <= USUAL_COST * share:
        return None
    pod, place = suspect.member.pod, _place(suspect, peers)
    where = {"pod": suspect.member.name, "node": pod and pod.node}
    return Straggler(rank=suspect.reported.rank, cost_percent=round(100 * cost), place=place, **where)


def _edges(reports: Sequence[Waiting]) -> list[int]:
    """Return the times that divide the last 30 s or more into spans of whole steps, or none if there are too few.

    A long save or evaluation is then one span, however many seconds it takes.
    """
    if not (leading := next((report for report in reports if "1" in report.stepped), None)):
        return []
    first, last = leading.until - len(leading.stepped), min(report.until for report in reports)
    edges: list[int] = []
    for at in reversed([at + 1 for at, moved in enumerate(leading.stepped, first) if moved == "1" and at < last]):
        edges.insert(0, at)
        if len(edges) > LEAST_SPANS and edges[-1] - at >= SECONDS:
            return edges
    return []


def _cost(suspect: _Rank, peers: list[_Rank], span: slice) -> float:
    """Return the share of a span for which a typical peer has waited longer than the suspect."""
    return (median(fmean(peer.letters[span]) for peer in peers) - fmean(suspect.letters[span])) / (ALL - NONE)


def _place(suspect: _Rank, peers: list[_Rank]) -> str | None:
    """Return the line at which the suspect spends the most time beyond what its peers do there."""
    lines = suspect.reported.lines
    return max(lines, key=lambda at: lines[at] - median(peer.reported.lines.get(at, 0) for peer in peers), default=None)
