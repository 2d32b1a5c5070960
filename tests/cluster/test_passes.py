"""A worker's pass and its actions, against a real API server."""

import pytest

from tests.cluster.replica import FAILURE
from trainyard.api import names
from trainyard.api.reasons import Reason
from trainyard.cluster import actions, lists, versions, worker
from trainyard.cluster.client import PODS, ApiError
from trainyard.cluster.state import State
from trainyard.controller.plan import Actions, Removal

WRITE = "PUT trainingjobs/status"


def edit(replica):
    """Give the job a version that the cache does not have."""
    replica.api.send("PATCH", replica.job_path, {"metadata": {"annotations": {"edited": "yes"}}})


def limit_pods(replica, count):
    """Set a quota, with the status that the quota controller would give it."""
    path, hard = f"/api/v1/namespaces/{replica.namespace}/resourcequotas", {"pods": str(count)}
    replica.api.send("POST", path, {"metadata": {"name": "quota"}, "spec": {"hard": hard}})
    replica.api.send("PATCH", f"{path}/quota/status", {"status": {"hard": hard, "used": {"pods": "0"}}})
    pod = {"metadata": {"name": "trial"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    # Admission reads quotas from a cache, so wait until that has the status.
    expected = b"exceeded quota" if count == 0 else b'"kind":"Pod"'
    replica.until(lambda: expected in replica.api.answer("POST", f"{PODS.path(replica.namespace)}?dryRun=All", pod)[1])


def test_a_new_job_costs_one_write_of_its_status_and_then_its_children(replica):
    replica.submit()
    assert replica.reconcile() == [WRITE, "POST services", "POST pods", "POST pods"]
    assert (replica.status.phase, list(replica.stored("pods"))) == ("Pending", replica.members)
    assert replica.reconcile() == []  # the answers are in the cache, though no watch has brought them


def test_a_stale_job_gets_no_action_and_is_read_again(replica):
    replica.submit()
    edit(replica)
    with pytest.raises(ApiError, match="409"):
        replica.reconcile()
    assert (replica.client.sent, replica.stored("pods")) == ([WRITE, "GET trainingjobs"], {})
    replica.reconcile()
    assert len(replica.stored("pods")) == 2


def test_the_workers_try_again_after_a_conflict(replica):
    replica.submit()
    edit(replica)
    replica.start(replica.workers.run())
    replica.until(lambda: len(replica.state.pods.all()) == 2)
    assert replica.client.sent.count(WRITE) == 2


def test_a_replica_that_has_lost_the_lease_writes_nothing(replica):
    replica.submit()
    replica.client.holds_lease = False
    with pytest.raises(ApiError, match="does not hold the Lease"):
        replica.reconcile()
    assert (replica.status.group, replica.stored("pods")) == (None, {})


def test_a_full_quota_is_shown_after_one_try(replica):
    limit_pods(replica, 0)
    replica.submit(nodes=4)
    assert replica.reconcile() == [WRITE, "POST services", "POST pods", WRITE, "POST events"]
    assert (replica.status.phase, replica.status.reason) == ("Pending", Reason.CREATION_REFUSED)
    assert "exceeded quota" in replica.status.message
    assert [event["type"] for event in replica.stored("events").values()] == ["Warning"]


def test_a_group_that_a_quota_leaves_partial_gives_its_pods_back(replica):
    limit_pods(replica, 1)
    replica.submit()
    assert "DELETE pods" in replica.reconcile()
    assert (replica.status.reason, replica.stored("pods")) == (Reason.CREATION_REFUSED, {})


@pytest.mark.parametrize("field", [{"dnsPolicy": "Sometimes"}, {"dnsPolcy": "Default"}], ids=str)
def test_an_invalid_pod_fails_the_job(replica, field):
    replica.submit(podTemplate={"spec": field})
    replica.reconcile()
    assert (replica.status.phase, replica.status.reason) == ("Failed", Reason.INVALID_POD)
    assert next(iter(field)) in replica.status.message


@pytest.mark.parametrize(
    ("spec", "reason", "crd"),
    [
        ({"runtime": "Ray", "ray": {"cluster": "KubeRay"}}, Reason.KUBE_RAY_MISSING, "rayclusters.ray.io"),
        ({"scheduling": {"gang": "Volcano"}}, Reason.GANG_SCHEDULER_MISSING, "podgroups.scheduling.volcano.sh"),
    ],
)
def test_a_job_waits_for_a_missing_crd(replica, spec, reason, crd):
    replica.submit(**spec)
    replica.reconcile()
    assert (replica.status.phase, replica.status.reason, replica.stored("pods")) == ("Pending", reason, {})
    assert crd in replica.status.message


def test_a_ray_job_gets_plain_pods_where_kuberay_is_missing(replica):
    replica.submit(runtime="Ray")
    replica.reconcile()
    assert (replica.status.ray_cluster, len(replica.stored("pods"))) == ("Pods", 3)


def test_creating_what_exists_changes_nothing(replica):
    replica.submit()
    replica.reconcile()
    stored = replica.stored("pods"), replica.stored("services")
    replica.state.pods = type(replica.state)().pods  # as if the answers had been lost
    assert replica.reconcile() == ["POST services", "POST pods", "POST pods"]
    assert (replica.stored("pods"), replica.stored("services")) == stored


def test_changing_a_pod_again_is_harmless_and_spares_a_later_pod_of_its_name(replica):
    replica.submit(nodes=1)
    replica.reconcile()
    (pod,) = replica.state.pods.all()
    body = replica.stored("pods")[pod.name]

    def perform(**changes):
        replica.run(actions.perform(replica.client, replica.state, replica.job, Actions(**changes)))

    for _ in range(2):
        perform(end=(pod,))
        assert replica.stored("pods")[pod.name]["spec"]["activeDeadlineSeconds"] == 1
    for _ in range(2):
        perform(delete=(Removal(pod, 0),))
        assert replica.stored("pods") == {}
    perform(end=(pod,))
    later = replica.api.send(
        "POST", PODS.path(replica.namespace), {"metadata": {"name": pod.name}, "spec": body["spec"]}
    )
    perform(delete=(Removal(pod, 0),))
    assert replica.stored("pods")[pod.name]["metadata"] == later["metadata"]


def test_a_job_is_deleted_only_in_the_version_that_was_judged(replica):
    replica.submit()
    edit(replica)
    with pytest.raises(ApiError, match="409"):
        replica.run(actions.perform(replica.client, replica.state, replica.job, Actions(delete_job=True)))
    replica.catch_up()
    replica.run(actions.perform(replica.client, replica.state, replica.job, Actions(delete_job=True)))
    replica.catch_up()
    assert replica.state.job_states == {}


def test_progress_waits_for_its_turn_and_a_failure_does_not(replica, monkeypatch):
    monkeypatch.setattr(worker, "PROGRESS_SECONDS", 3600)
    replica.train()
    written = []
    for step in (1, 2, 3):
        replica.report(attempt=1, state="running", progress={"step": step})
        written.append((replica.reconcile(), replica.status.progress.step))
    assert written == [([WRITE], 1), ([], 1), ([], 1)]
    mailbox, first = replica.job_state.mailbox, replica.members[0]
    assert mailbox.recorded[first].report.progress.step == 1
    replica.report(first, attempt=1, state="idle", failure=FAILURE, progress={"step": 3})
    assert replica.reconcile() == [WRITE]
    assert (replica.status.reason, replica.status.progress.step) == (Reason.STOPPING, 3)
    assert mailbox.recorded == mailbox.reports


def evict(replica, name):
    replica.api.send("POST", PODS.path(replica.namespace, name, "eviction"), {"metadata": {"name": name}})


def remove(replica, name):
    replica.api.send("DELETE", PODS.path(replica.namespace, name), {"gracePeriodSeconds": 0})


@pytest.mark.parametrize(
    ("many_pods", "unseen", "reads", "counts"),
    [
        (3, None, ["GET pods"], (1, 0)),
        (3, evict, ["GET pods"], (0, 1)),
        (3, remove, ["GET pods"], (0, 1)),
        (2, None, ["GET pods (versions)"], (1, 0)),
        (2, evict, ["GET pods (versions)", "GET pods"], (0, 1)),
        (2, remove, ["GET pods (versions)", "GET pods"], (0, 1)),
    ],
)
def test_a_fault_is_charged_after_a_fresh_read_of_the_pods(replica, monkeypatch, many_pods, unseen, reads, counts):
    monkeypatch.setattr(lists, "MANY_PODS", many_pods)
    replica.train()
    if unseen:
        unseen(replica, replica.members[1])
    replica.report(attempt=1, state="idle", failure=FAILURE)
    requests = replica.reconcile()
    assert requests[: len(reads) + 1] == [*reads, WRITE]
    assert (replica.status.attempt, replica.status.failures, replica.status.disruptions) == (2, *counts)


def test_the_versions_in_protobuf_are_those_in_json_and_a_cut_list_is_refused(replica):
    replica.submit(nodes=3)
    replica.reconcile()
    replica.start_pods()
    remove(replica, replica.members[0])
    evict(replica, replica.members[1])

    def read(selector):
        path, query = PODS.path(replica.namespace), {"labelSelector": selector}
        return replica.run(replica.client.request_bytes("GET", path, None, versions.MEDIA_TYPE, query))

    answer, metadata = read(names.JOB_LABEL), [pod["metadata"] for pod in replica.stored("pods").values()]
    assert versions.by_uid(answer) == {pod["uid"]: int(pod["resourceVersion"]) for pod in metadata}
    assert versions.by_uid(read("absent")) == {}
    for damaged in (b"{}", *(answer[:length] for length in range(0, len(answer) - 8, 97))):
        with pytest.raises((ValueError, LookupError)):
            versions.by_uid(damaged)


def test_a_list_comes_in_pages_that_grow_with_what_is_known(replica):
    replica.submit(nodes=120)
    replica.reconcile()
    replica.state = State()
    for pages in (8, 5):  # of 16 pods at first, and of 24 once all are known
        replica.client.sent.clear()
        replica.catch_up()
        assert (replica.client.sent.count("GET pods"), len(replica.state.pods.all())) == (pages, 120)
