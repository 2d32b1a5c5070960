"""What queues and gang schedulers are given. These tests stand in for them; test_kueue.py has the real Kueue."""

import pytest

from tests.e2e import outages
from tests.e2e.cluster import kubectl
from tests.e2e.job import script
from tests.waiting import eventually

KUEUE = "kueue.x-k8s.io"


@pytest.fixture
def priority_class(cluster, namespace):
    path = "/apis/scheduling.k8s.io/v1/priorityclasses"
    cluster.send("POST", path, {"metadata": {"name": namespace}, "value": 7})
    yield namespace
    cluster.send("DELETE", f"{path}/{namespace}")


def test_a_queued_job_runs_no_clock_and_leaves_no_pod_held(cluster, apply, priority_class):
    as_kueue_would = {
        "metadata": {"labels": {f"{KUEUE}/managed": "true"}, "finalizers": [f"{KUEUE}/managed"]},
        "spec": {"schedulingGates": [{"name": f"{KUEUE}/admission"}]},
    }
    scheduling = {"queue": "team", "priorityClassName": priority_class}
    job = apply(nodes=2, scheduling=scheduling, podTemplate=as_kueue_would, **script("raise SystemExit(3)"))
    assert job.until(reason="Queued")["message"] == "Waiting in the queue team"
    job.edit(timeouts={"startupSeconds": 1, "gangSeconds": 1, "activeSeconds": 5}, restart={"maxFailures": 0})
    leader, series = cluster.leader(), f'trainyard_job_seconds{{namespace="{job.namespace}",state="queued",'
    eventually(lambda: cluster.metrics(leader).get(series + 'trainingjob="job"}', 0) > 6, "time in the queue")
    assert job.status["reason"] == "Queued"

    job.edit(timeouts={"startupSeconds": 600, "activeSeconds": None})
    for rank, pod in enumerate(job.await_pods(2)):
        assert (pod["metadata"]["labels"][f"{KUEUE}/queue-name"], pod["spec"]["priority"]) == ("team", 7)
        job.ungate(rank)
    assert job.fails()["time"]["queuedSeconds"] >= 6
    closed = f"{KUEUE}/retriable-in-group", "false"
    eventually(
        lambda: any(closed in pod["metadata"]["annotations"].items() for pod in job.pods()), "the group's end", 20
    )
    cluster.send("DELETE", job.path)
    eventually(lambda: not job.pods(), "the pods to go in spite of the finalizer")


@pytest.mark.parametrize(
    ("gang", "api_version", "scheduler"),
    [
        ("Volcano", "scheduling.volcano.sh/v1beta1", "volcano"),
        pytest.param(
            "Coscheduling", "scheduling.x-k8s.io/v1alpha1", "scheduler-plugins-scheduler", marks=pytest.mark.slow
        ),
    ],
)
@pytest.mark.disruptive
def test_a_gang_has_a_pod_group_while_it_wants_pods(cluster, namespace, apply, gang, api_version, scheduler):
    def groups():
        return cluster.get(f"/apis/{api_version}/namespaces/{namespace}/podgroups")["items"]

    job = apply(nodes=2, scheduling={"gang": gang}, **script("pass"))
    assert f"podgroups.{api_version.partition('/')[0]}" in job.until(reason="GangSchedulerMissing")["message"]
    with cluster.definition(api_version, "PodGroup"):
        job.until(reason="Queued")
        [group] = eventually(groups, "the PodGroup")
        assert group["spec"] == {"minMember": 2, "minResources": {"cpu": "0.1", "memory": str(2 * 128 * 2**20)}}
        for pod in job.await_pods(2):
            assert pod["spec"]["schedulerName"] == scheduler
            assert group["metadata"]["name"] in (pod["metadata"]["labels"] | pod["metadata"]["annotations"]).values()
            binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": "node1"}}
            cluster.send("POST", f"{job.core}/pods/{pod['metadata']['name']}/binding", binding)
        job.succeeds()
        eventually(lambda: not groups(), "the PodGroup to go")


@pytest.mark.slow
def test_a_queue_that_nobody_serves_raises_a_warning(apply):
    job = apply(scheduling={"queue": "team"}, **script("pass"))
    job.succeeds()
    assert job.event("QueueIgnored")["type"] == "Warning"


@pytest.mark.slow
@pytest.mark.disruptive
def test_the_chart_gives_jobs_defaults_and_a_network_policy(cluster, namespace, apply):
    template = '{"spec": {"containers": [{"name": "trainer", "env": [{"name": "SITE", "value": "north"}]}]}}'
    with outages.upgraded(cluster, "jobs.networkPolicy.enabled=true", f"jobs.podTemplate={template}"):
        job = apply(nodes=2, **script("import os; assert os.environ['SITE'] == 'north'"))
        job.succeeds()
    [policy] = cluster.get(f"/apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies")["items"]
    [[label, value]] = policy["spec"]["podSelector"]["matchLabels"].items()
    assert len(kubectl("get", "pods", "-n", namespace, "-l", f"{label}={value}", "-o", "name").split()) == 2
    assert policy["spec"]["ingress"] == [{"from": [{"podSelector": policy["spec"]["podSelector"]}]}]
    assert policy["metadata"]["ownerReferences"][0]["uid"] == job.uid
