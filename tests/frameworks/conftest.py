from tests.local.conftest import scratch  # noqa: F401
