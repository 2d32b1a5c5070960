"""The order: the whole of what one agent should be doing now."""

from typing import Literal

from trainyard.api.model import Json
from trainyard.protocol.message import Message


class StoreOrder(Message):
    """What a member's uploader is to do. The agent passes it on."""

    member: int = 0
    node: int | None = None
    """The member's node rank, where that may differ from its id. A member without a rank has -1."""
    pod: str = ""
    keeps_files: bool = False
    """Whether the job has artifacts. If so, they must be in place before the attempt starts."""
    stored: int = 0
    """The number of the last whole set, or 0."""
    asked: int = 0
    """The number of the round that waits for this node's answer, or 0."""
    final: bool = False
    agreed: int = 0
    """The number of the round whose set is to be written, or 0."""
    closed: bool = False
    """Whether the attempt stores no further set, so that newer files are to be kept apart."""
    record: Json | None = None
    """The job's metadata, spec and status, for its history."""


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
    snapshots_since: int | None = None
    """The first attempt whose snapshots may be resumed. Without it, the ranks neither take nor keep any."""
    frugal: bool | None = None
    """Whether the job has run out of memory, so that the pod is to spend none on a quicker restart."""
    peers: str | None = None
    """The addresses to probe, with spaces between them."""
    handover: Literal["stays", "leaves"] | None = None
    """In the stop for a planned resize, whether this pod is in the next attempt."""
    imports: str | None = None
    """The modules that a pod which has not trained yet is to keep warm, with spaces between them."""
    closing: bool | None = None
    """Whether the warm cluster is ending, so that its ranks are to exit after their call."""
    store: StoreOrder | None = None
