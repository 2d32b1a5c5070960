"""A worker's pod and its training workers, when the pod is evicted. No Ray runs here."""

import subprocess
import sys

import pytest

from tests.runtimes.jobs import environment, job_of, member_pod, template, trainer
from tests.waiting import eventually
from trainyard_agent.ray import eviction_notice
from trainyard_trainers.movielens import stopping

MOVIELENS = {"trainer": {"movielens": {"data": "/data"}}, "checkpoint": {"uri": "s3://runs/a"}}


def pod(node_rank, **spec):
    return member_pod(job_of(status={"rayCluster": "Pods"}, **MOVIELENS | spec), node_rank)


def test_only_a_worker_that_can_save_has_the_hook_and_a_templates_own_wins():
    hook = trainer(pod(1))["lifecycle"]["preStop"]["exec"]["command"]
    assert hook[-1] == environment(pod(1))[stopping.NOTICE_VARIABLE]
    assert "lifecycle" not in trainer(pod(0)) | trainer(pod(1, checkpoint=None))
    own = {"preStop": {"sleep": {"seconds": 1}}}
    assert trainer(pod(1, podTemplate=template(lifecycle=own)))["lifecycle"] == own


def test_the_hook_gives_notice_and_waits_for_the_workers(tmp_path, monkeypatch):
    monkeypatch.setenv(stopping.NOTICE_VARIABLE, path := str(tmp_path / "notice"))
    with stopping._holding_pod() as is_leaving:
        assert not is_leaving()
        hook = subprocess.Popen([sys.executable, "-I", "-S", eviction_notice.__file__, path])
        eventually(is_leaving, "the notice")
        with pytest.raises(subprocess.TimeoutExpired):
            hook.wait(0.2)
    assert hook.wait() == 0
