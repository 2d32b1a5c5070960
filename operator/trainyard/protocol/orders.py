"""The order: the whole of what one agent should be doing now."""

from typing import Literal

from trainyard.protocol.message import Message


class Order(Message):
    action: Literal["wait", "run", "stop", "exit"]
    attempt: int = 0
    node_rank: int | None = None
    """The member's place among the nodes that train."""
    nodes: int | None = None
    """How many nodes train."""
    address: str | None = None
    """The address of the node with rank 0."""
    port: int | None = None
    resume_from: str | None = None
    head: str | None = None
    """The pod UID of the Ray head to join. An address would not do, since a later head may get the same one."""
    head_address: str | None = None
    takes_over: bool = False
    """Whether another pod may have begun this member's part of the attempt."""
    hurry: bool = False
    """Whether to report without waiting for the heartbeat."""
    inspect: bool = False
    """Whether to log and report every rank's stack."""
    grace_seconds: int = 0
    """How long ranks that are still alive get between SIGTERM and SIGKILL."""
