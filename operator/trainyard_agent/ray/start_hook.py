"""Sets what `ray start` has no option for. Ray calls `adjust` as its RAY_START_HOOK just before it starts a node."""

from __future__ import annotations

import os
import sys
from typing import Any


def adjust(parameters: Any, head: bool) -> None:
    parameters.ray_client_server_port = None  # it costs a second and a port
    if head and parameters.include_dashboard is False:  # Ray would still start it, for usage reports alone
        sys.modules["ray._private.node"].Node.start_api_server = lambda *_, **__: None
    if own := os.environ.get("TRAINYARD_RAY_HOME"):
        _share_machine(parameters, own)


def _share_machine(parameters: Any, own: str) -> None:
    """Let a local job's nodes share one machine.

    Nodes that start at once would pick the same socket names, and the setting that keeps Ray on loopback also turns
    worker nodes off.
    """
    stem = f"{own}/.ray-{os.getpid()}"  # a node that joins a new head cannot reuse its old sockets
    parameters.raylet_socket_name, parameters.plasma_store_socket_name = f"{stem}-raylet", f"{stem}-plasma"
    vars(sys.modules["ray._private.ray_constants"])["ENABLE_RAY_CLUSTER"] = True
    vars(sys.modules["ray._private.services"])["get_node_ip_address"] = lambda address=None: parameters.node_ip_address
