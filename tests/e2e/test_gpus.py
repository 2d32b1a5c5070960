"""Scheduling by GPUs, on nodes that only claim to have some."""

import re

import pytest

from tests.e2e.job import SMALL, script

pytestmark = pytest.mark.disruptive

SHOW = script("import os; print(*(os.environ[n] for n in ('LOCAL_RANK', 'WORLD_SIZE', 'OMP_NUM_THREADS')))")


@pytest.mark.parametrize(
    ("resource", "asked"),
    [
        ("nvidia.com/gpu", {"gpusPerNode": 4}),
        pytest.param("amd.com/gpu", {"resources": SMALL | {"limits": {"amd.com/gpu": 4}}}, marks=pytest.mark.slow),
    ],
)
def test_four_gpus_give_four_ranks_a_pod(cluster, apply, resource, asked):
    with cluster.capacity(resource, 4):
        job = apply(nodes=2, **asked, **SHOW)
        job.succeeds()
    for node, pod in enumerate(job.pods()):
        assert pod["spec"]["containers"][0]["resources"]["limits"][resource] == "4"
        ranks = sorted(re.findall(r"\[rank (\d)\] (\d) 8 1", job.log(node)))
        assert ranks == [(str(4 * node + local), str(local)) for local in range(4)]


def test_a_job_that_does_not_fit_says_why_and_starts_when_it_does(cluster, apply):
    with cluster.capacity("nvidia.com/gpu", 4):
        job = apply(nodes=3, gpusPerNode=4, processesPerNode=1, **SHOW)
        status = job.until(lambda status: status["nodes"]["ready"] == 2, phase="Pending", reason="Unschedulable")
        assert "2/3 nodes are ready" in status["message"]
        assert "Insufficient nvidia.com/gpu" in status["message"]
        with cluster.capacity("nvidia.com/gpu", 8):
            job.succeeds()
