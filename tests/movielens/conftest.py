import pytest

pytest.register_assert_rewrite("tests.storage.failures")

from tests.movielens.drivers import drive  # noqa: E402, F401
from tests.storage.minio_server import bucket, isolated, minio  # noqa: E402, F401
from tests.storage.web_server import web  # noqa: E402, F401
from tests.trainers.ranks import parent_with, spawn  # noqa: E402, F401


@pytest.fixture
def warm_parent():
    return parent_with("trainyard_trainers.movielens.recommender.training", "pytest", "tests.movielens.ranks")
