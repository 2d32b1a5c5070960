"""What queues, gang schedulers and the chart's defaults add to a job's children."""

import pytest

from tests.runtimes.jobs import SETTINGS, environment, job_of, member_pod, pod_of, template, trainer
from trainyard.runtimes import objects

KUEUE = "kueue.x-k8s.io"


def on(cluster, **wish):
    job = job_of(runtime="Ray", nodes=3, gpusPerNode=2, scheduling=wish, status={"rayCluster": cluster})
    shared = {child["kind"]: child for child in objects.shared(job, SETTINGS)}
    return shared, [member_pod(job, rank) for rank in range(2)]


def test_rays_head_and_workers_are_one_group_of_two_roles():
    _, pods = on("Pods", queue="team")
    annotations = [pod["metadata"]["annotations"] for pod in pods]
    assert [(a[f"{KUEUE}/role-hash"], a[f"{KUEUE}/pod-group-total-count"]) for a in annotations] == [
        ("head", "4"),
        ("worker", "4"),
    ]
    assert len({pod["metadata"]["labels"][f"{KUEUE}/pod-group-name"] for pod in pods}) == 1


def test_under_kuberay_the_cluster_is_queued_and_no_pod():
    shared, pods = on("KubeRay", queue="team")
    assert shared["RayCluster"]["metadata"]["labels"][f"{KUEUE}/queue-name"] == "team"
    assert KUEUE not in str([shared["RayCluster"]["spec"], pods])


@pytest.mark.parametrize(("cluster", "schedulers"), [("Pods", ["volcano"] * 2), ("KubeRay", [None, "volcano"])])
def test_a_gang_is_the_head_and_the_workers(cluster, schedulers):
    shared, pods = on(cluster, gang="Volcano", priorityClassName="high")
    assert shared["PodGroup"]["spec"] == {
        "minMember": 4,
        "minResources": {"cpu": "3", "memory": str(6 * 2**30), "nvidia.com/gpu": "6"},
        "priorityClassName": "high",
    }
    assert [pod["spec"].get("schedulerName") for pod in pods] == schedulers
    assert [pod["spec"]["priorityClassName"] for pod in pods] == ["high"] * 2


def test_volcanos_queue_comes_from_the_pods_annotation():
    annotated = {"metadata": {"annotations": {"scheduling.volcano.sh/queue-name": "night"}}}
    job = job_of(scheduling={"gang": "Volcano"}, podTemplate=annotated)
    assert objects.shared(job, SETTINGS)[-1]["spec"]["queue"] == "night"


def test_the_charts_template_fills_in_and_never_overrides():
    defaults = template(env=[{"name": "SITE", "value": "north"}, {"name": "SEED", "value": "0"}])
    defaults["spec"]["containers"].insert(0, {"name": "sidecar", "image": "sidecar:1"})
    defaults["spec"] |= {
        "nodeSelector": {"pool": "shared", "zone": "a"},
        "tolerations": [{"key": "spot"}],
        "priorityClassName": "low",
        "serviceAccountName": "training",
        "restartPolicy": "Always",
    }
    pod = pod_of(
        SETTINGS.model_copy(update={"pod_template": defaults}),
        env=[{"name": "SEED", "value": "7"}],
        nodeSelector={"pool": "mine"},
        tolerations=[{"key": "mine"}],
        scheduling={"priorityClassName": "high"},
    )
    spec = pod["spec"]
    assert (environment(pod)["SITE"], environment(pod)["SEED"]) == ("north", "7")
    assert (spec["nodeSelector"], spec["priorityClassName"]) == ({"pool": "mine", "zone": "a"}, "high")
    assert [toleration["key"] for toleration in spec["tolerations"]] == ["mine", "spot"]
    assert (spec["serviceAccountName"], spec["restartPolicy"]) == ("training", "Never")
    assert spec["containers"][0] == trainer(pod)
