import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.parallel"]
pytest.register_assert_rewrite("tests.e2e.cluster", "tests.e2e.job")

INTEGRATION_FIXTURES = {"api_server", "drive", "endpoint", "hdfs", "minio", "spawn"}
"""Fixtures that start a server, Ray or several torch processes."""

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.register_profile(
    "fuzz", max_examples=5000, derandomize=False, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def pytest_configure(config):
    settings.load_profile(config.getoption("hypothesis_profile") or "seeded")


def pytest_itemcollected(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    on_a_server = any(isinstance(value, str) and value in ("s3", "hdfs") for value in parameters)
    if on_a_server or INTEGRATION_FIXTURES.intersection(item.fixturenames):
        item.add_marker(pytest.mark.integration)
