import pytest

pytest.register_assert_rewrite("tests.snapshots.training")

from tests.checkpoint.conftest import warm_parent  # noqa: E402, F401
from tests.snapshots.training import job  # noqa: E402, F401
from tests.trainers.ranks import spawn  # noqa: E402, F401
