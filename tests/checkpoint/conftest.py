import pytest

pytest.register_assert_rewrite("tests.storage.failures", "tests.checkpoint.runs")

from tests.checkpoint.runs import attempt, in_a_job, told, uri  # noqa: E402, F401
from tests.storage.hdfs_server import hdfs  # noqa: E402, F401
from tests.storage.minio_server import bucket, isolated, minio  # noqa: E402, F401
from tests.trainers.ranks import parent_with, spawn  # noqa: E402, F401


@pytest.fixture
def warm_parent():
    """Import once what each rank would otherwise import for itself."""
    of_torch = ["torch._dynamo", "torch.distributed.fsdp", "torch.distributed.optim", "torchdata.stateful_dataloader"]
    return parent_with(*of_torch, "tests.checkpoint.runs", "tests.storage.minio_server", "trainyard_trainers.group")
