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
    """What the operator wants of this pod. protocol/orders.py describes the fields. An unknown action means wait."""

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
        """Return the order, ignoring a newer operator's fields. Errors quote no value, since Ray's token is one."""
        if not answer.get("action"):
            raise Unreadable("the operator's order has no action")
        plain = {
            name: _field(answer, name, default) for name, default in cls._field_defaults.items() if name != "store"
        }
        order = cls(**plain, store=_store_part(answer.get("store")))
        if order.action == "run" and (order.node_rank, order.nodes) != (order.placement or (None, None)):
            raise Unreadable("the operator's order has a nodeRank that does not fit its nodes")
        return order


def _field(answer: dict[str, object], name: str, default: object) -> Any:
    """Return a field's checked value. It must have its default's type, and be a count if the default is None."""
    key = re.sub("_(.)", lambda match: match[1].upper(), name)
    if (value := answer.get(key)) is None:
        return default
    if isinstance(default, str):
        sound = isinstance(value, str) and bool(TEXT.fullmatch(value))
    else:
        sound = isinstance(value, bool) if isinstance(default, bool) else is_count(value)
    if not sound:
        raise Unreadable(f"the operator's order has a senseless {key}")
    return value


def _store_part(part: object) -> dict[str, Any] | None:
    if part is None:
        return None
    if not isinstance(part, dict) or any(type(part.get(name)) is not kind for name, kind in STORE_FIELDS.items()):
        raise Unreadable("the operator's order has a senseless store")
    return part
