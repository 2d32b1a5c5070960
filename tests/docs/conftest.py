from tests.chart.conftest import helm_template, render, tool  # noqa: F401
from tests.movielens.drivers import drive  # noqa: F401
from tests.storage.minio_server import bucket, isolated, minio  # noqa: F401
