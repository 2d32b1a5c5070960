"""What an agent says it can do. Pods outlive an upgrade, so each agent gets only the orders that it knows."""

from collections.abc import Collection

from trainyard.protocol.orders import Order

RANK_IN_ORDER = "rank-in-order"
"""The agent takes its node rank and the number of nodes from each order, and not from its pod's arguments."""
STORE = "store"
"""The agent keeps history and artifacts, with the uploader beside it."""
MEMORY = "memory"
"""The agent offers its ranks a volume for snapshots, and may start a warm parent unasked."""
PROBES = "probes"
"""The agent probes other members' pods."""
RESIZES = "resizes"
"""The agent tells its ranks of a planned resize, and imports what other pods keep warm."""
CALLS = "calls"
"""The agent can serve a warm cluster's calls."""

ORDER_FIELDS = {
    RANK_IN_ORDER: ("node_rank", "nodes"),
    STORE: ("store",),
    MEMORY: ("snapshots_since", "frugal"),
    PROBES: ("peers",),
    RESIZES: ("handover", "imports"),
    CALLS: ("closing",),
}
"""For each capability, the fields of an order that need it. The first release's agent names no capability."""


def restricted(order: Order, capabilities: Collection[str]) -> Order:
    """Return the order without the fields that an agent with these capabilities does not know."""
    unknown = [field for name, fields in ORDER_FIELDS.items() if name not in capabilities for field in fields]
    return order.model_copy(update=dict.fromkeys(unknown)) if unknown else order
