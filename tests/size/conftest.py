from tests.checkpoint.conftest import warm_parent  # noqa: F401
from tests.trainers.ranks import spawn  # noqa: F401
