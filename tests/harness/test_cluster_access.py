"""The cluster tests' own tools: a watch outlasts its connections, and the guard stops what would disturb others."""

import io
import itertools
import json

import pytest

from tests.e2e import faults, outages, sharing
from tests.e2e.cluster import OPERATOR_NAMESPACE, Cluster
from tests.e2e.job import Job


def job(version, phase="Running"):
    return {"metadata": {"resourceVersion": str(version)}, "status": {"phase": phase}}


def listing(item):
    return json.dumps({"metadata": item["metadata"], "items": [item]})


def change(item, kind="MODIFIED"):
    return json.dumps({"type": kind, "object": item}) + "\n"


class ScriptedCluster(Cluster):
    """A cluster that gives each request the next of the answers, or raises it."""

    def __init__(self, *answers):
        self.answers, self.paths = iter(answers), []

    def open(self, path, *_):
        self.paths.append(path)
        if isinstance(answer := next(self.answers), Exception):
            raise answer
        return io.BytesIO(answer.encode())


@pytest.mark.parametrize("ending", ["", '{"type": "MODI', ConnectionResetError()], ids=["closed", "cut", "reset"])
def test_a_wait_goes_on_from_the_last_version_when_its_watch_ends_early(ending):
    cluster = ScriptedCluster(listing(job(1)), change(job(2)), ending, change(job(3, "Succeeded")))
    assert Job(cluster, "test-a", "job").until(phase="Succeeded") == {"phase": "Succeeded"}
    assert "resourceVersion=2&" in cluster.paths[-1]


def test_a_wait_lists_again_when_its_version_has_expired():
    expired = change({"status": "Failure", "code": 410}, "ERROR")
    cluster = ScriptedCluster(listing(job(1)), expired, listing(job(9, "Succeeded")))
    assert Job(cluster, "test-a", "job").until(phase="Succeeded") == {"phase": "Succeeded"}


def test_a_watch_ends_when_its_time_is_up():
    cluster = ScriptedCluster()
    cluster.answers = itertools.chain([listing(job(1))], itertools.repeat(""))
    assert list(cluster.watch("/jobs", "", 0.2)) == [job(1)]


OPERATOR_POD = {
    "metadata": {"namespace": OPERATOR_NAMESPACE},
    "spec": {"nodeName": "node1"},
    "status": {"containerStatuses": [{"containerID": "containerd://made-up"}]},
}


@pytest.mark.parametrize(
    "action",
    [
        lambda: Cluster.open(None, "/api/v1/nodes/node1/status", "PATCH"),
        lambda: Cluster.open(None, faults.LEASE, "DELETE"),
        lambda: faults.hack("stop-api"),
        lambda: faults.dropping("node1").__enter__(),
        lambda: faults.kill_container(OPERATOR_POD),
        lambda: outages.helm("rollback", "trainyard"),
    ],
    ids=["capacity", "lease", "outage", "packets", "operator", "helm"],
)
def test_a_test_that_shares_the_cluster_may_not_disturb_it(action, monkeypatch):
    monkeypatch.setattr(sharing, "shared", True)
    monkeypatch.delattr("subprocess.run")  # so that nothing reaches a cluster, even without the guard
    with pytest.raises(pytest.fail.Exception, match=r"pytest\.mark\.disruptive"):
        action()
