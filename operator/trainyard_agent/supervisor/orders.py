"""Parses and checks the operator's order, before the agent's main thread sees it."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from trainyard_agent.progress.status_fields import is_count
from trainyard_agent.supervisor.placement import Placement

TEXT = re.compile("[^\0\ud800-\udfff]{0,8192}")
"""Matches a text that can be the value of an environment variable."""
STORE_FIELDS = {"member": int, "pod": str, "keepsFiles": bool, "final": bool, "closed": bool}
"""The fields of the uploader's part that the agent reads too."""


class Unreadable(Exception):
    """The operator's answer is invalid. The last valid order stays in force."""


class Order(NamedTuple):
    """What the operator wants of this pod. Its own `Order` describes the fields. An unknown action counts as wait."""

    action: str = "wait"
    attempt: int = 0
    tag: str = ""
    address: str = ""
    port: int = 0
    resume_from: str = ""
    head: str = ""
    head_address: str = ""
    ray_token: str = ""
    takes_over: bool = False
    hurry: bool = False
    inspect: bool = False
    grace_seconds: int = 0
    node_rank: int | None = None
    nodes: int | None = None
    snapshots_since: int = 0
    frugal: bool = False
    peers: str = ""
    handover: str = ""
    imports: str = ""
    closing: bool = False
    store: dict[str, Any] | None = None
    """The part for the uploader."""

    @property
    def placement(self) -> Placement | None:
        """This pod's placement. None from an operator that is older, or that has not seen this agent's capabilities."""
        if self.node_rank is None or self.nodes is None or self.node_rank >= self.nodes:
            return None
        return Placement(self.node_rank, self.nodes)

    @classmethod
    def parse(cls, answer: dict[str, object]) -> Order:
        """Return the order without the fields of a newer operator. Errors quote no value, since one is a token."""
        if not answer.get("action"):
            raise Unreadable("the operator's order has no action")
        fields = []
        for name, default in list(cls._field_defaults.items())[:-1]:
            key = re.sub("_(.)", lambda match: match[1].upper(), name)
            value = default if answer.get(key) is None else answer[key]
            sound = TEXT.fullmatch(value) if isinstance(value, str) else isinstance(value, bool) or is_count(value)
            if value is not None and (type(value) is not (int if default is None else type(default)) or not sound):
                raise Unreadable(f"the operator's order has a senseless {key}")
            fields.append(value)
        order = cls._make([*fields, _store_part(answer.get("store"))])
        if order.action == "run" and (order.node_rank, order.nodes) != (order.placement or (None, None)):
            raise Unreadable("the operator's order has a nodeRank that does not fit its nodes")
        return order


def _store_part(part: object) -> dict[str, Any] | None:
    if part is None:
        return None
    if not isinstance(part, dict) or any(type(part.get(name)) is not kind for name, kind in STORE_FIELDS.items()):
        raise Unreadable("the operator's order has a senseless store")
    return part
