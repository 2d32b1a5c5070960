import pytest
import torch

from tests.averaging.test_rounds import trained, weights

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

DYING = """
import os, sys

def dying(train, file):
    def train_or_die(*arguments):
        with open(file, "ab") as tries:
            tries.write(b"x")
        return train(*arguments) if os.path.getsize(file) > {deaths} else os._exit(1)
    return train_or_die

if "trainyard_trainers.averaging" in sys.orig_argv:
    from trainyard_trainers.averaging import worker
    worker.train_locally = dying(worker.train_locally, {file!r})
"""


def test_a_lost_node_changes_nothing(drive, tmp_path):
    parameters = {"rounds": 30, "samples": [200, 400]}
    code, log = drive("averaging", parameters | {"output": tmp_path}, lose_node_at="round 2/30")
    assert code == 0
    assert log.index("a node was replaced") < log.index("round 30/30")
    trained(tmp_path / "here", **parameters)
    torch.testing.assert_close(weights(tmp_path), weights(tmp_path / "here"))


@pytest.mark.parametrize(("deaths", "gives_up"), [(5, False), (6, True)])
def test_a_lost_task_is_run_again_5_times(drive, tmp_path, deaths, gives_up):
    (tmp_path / "sitecustomize.py").write_text(DYING.format(deaths=deaths, file=str(tmp_path / "tries")))
    code, log = drive("averaging", {"output": tmp_path, "workers": 1}, {"PYTHONPATH": tmp_path})
    assert (code != 0, "RayWorkerLost" in log) == (gives_up, gives_up)
    assert (tmp_path / "tries").read_text() == "x" * 6


def test_needs_no_more_than_a_plain_remote_ray_has(drive, tmp_path):
    for absent in ("boto3", "botocore", "hdfs_native", "pandas", "pyarrow"):
        (tmp_path / f"{absent}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    code, log = drive("averaging", {"output": tmp_path}, {"PYTHONPATH": tmp_path})
    assert code == 0
    assert f"saved {tmp_path}/averaged_model.pth" in log
