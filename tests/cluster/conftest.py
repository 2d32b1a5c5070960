from tests.cluster.api_server import api_server
from tests.cluster.replica import replica

__all__ = ["api_server", "replica"]
