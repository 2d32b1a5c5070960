import pytest

from trainyard_agent.in_rank.ray_train import misfit, shortage


@pytest.mark.parametrize(
    ("workers", "each", "streams", "words"),
    [
        (2, {"CPU": 1}, False, None),
        (2, {"CPU": 1}, True, "2 Ray Train workers x 1 CPU = 2, of the job's 2, which leaves Ray Data no CPU"),
        (2, {"CPU": 0.5}, True, None),
        (4, {"GPU": 1}, True, None),
        (5, {"GPU": 1}, False, "5 Ray Train workers x 1 GPU = 5, but the job's workers have 4"),
        (3, {"CPU": 1}, False, "3 Ray Train workers x 1 CPU = 3, but the job's workers have 2"),
    ],
)
def test_what_would_wait_for_ever_is_refused(workers, each, streams, words):
    problem = shortage(workers, each, {"CPU": 2, "GPU": 4}, streams)
    assert problem is None if words is None else words in problem


@pytest.mark.parametrize(
    ("workers", "each", "fits"),
    [
        (4, {"GPU": 1}, True),
        (5, {"GPU": 1}, False),
        (8, {"GPU": 0.5}, True),
        (3, {"CPU": 4, "GPU": 1}, False),  # the cluster has enough of both, but on different nodes
        (6, {"CPU": 4}, True),
        (100, {}, True),
    ],
)
def test_each_worker_must_fit_one_node_of_a_group(workers, each, fits):
    groups = {"workers": {"nodes": 2, "CPU": 4, "GPU": 2}, "cpu": {"nodes": 1, "CPU": 16, "GPU": 0}}
    assert (misfit(workers, each, groups) is None) == fits
