"""The pods, the RayCluster and the gang of a Ray job with several kinds of worker."""

import json

import pytest

from tests.runtimes.jobs import environment, named, template, trainer
from tests.runtimes.test_ray import RAY_SETTINGS, launch, ray_job
from trainyard.api import roles
from trainyard.runtimes import autoscaler, kuberay, objects, scheduling

GPU, LABEL = "nvidia.com/gpu", "trainyard.dev/group"
CPU = {"name": "cpu", "nodes": 2, "resources": {"requests": {"cpu": 16, "memory": "8Gi"}}}


def pods(*groups, **spec):
    """Return the head's pod, the main worker's, and the last group's."""
    job = ray_job(ray={"groups": list(groups)}, **spec)
    head, main, *_, last = (objects.pod(job, RAY_SETTINGS, "pod", m) for m in roles.first_members("Pods", job.spec))
    return head, main, last


def test_a_group_has_its_own_size_and_the_rest_of_the_jobs_pod():
    shared = template(resources={"limits": {"rdma/a": 1}}, workingDir="/mine")
    head, main, cpu = pods(CPU, gpusPerNode=2, podTemplate=shared)
    assert trainer(main)["resources"]["limits"].keys() == {GPU, "rdma/a"}
    assert trainer(cpu)["resources"] == CPU["resources"] | {"limits": {}}
    assert {(trainer(pod)["image"], trainer(pod)["workingDir"]) for pod in (head, main, cpu)} == {("cuda:1", "/mine")}
    assert {"--num-cpus=16", "--num-gpus=0", f"--labels={LABEL}=cpu"} <= set(launch(cpu).ray)
    assert [pod["metadata"]["labels"].get(LABEL) for pod in (head, main, cpu)] == [None, "workers", "cpu"]
    seen = environment(head)
    assert [seen[f"TRAINYARD_RAY_{name}"] for name in ("WORKERS", "CPUS", "GPUS")] == ["2", "33", "2"]
    assert json.loads(seen["TRAINYARD_RAY_GROUPS"])["cpu"] == {"nodes": 2, "CPU": 16, "GPU": 0}


@pytest.mark.parametrize(
    ("own", "selector", "tolerated"),
    [
        ({}, {"pool": "gpu"}, ["job"]),
        ({"nodeSelector": {}, "tolerations": []}, {}, []),
        ({"nodeSelector": {"a": "b"}, "tolerations": [{"key": "own"}], "gpusPerNode": 1}, {"a": "b"}, [GPU, "own"]),
    ],
)
def test_a_groups_placement_replaces_the_jobs(own, selector, tolerated):
    *_, pod = pods(CPU | own, nodeSelector={"pool": "gpu"}, tolerations=[{"key": "job"}], gpusPerNode=1)
    assert (pod["spec"]["nodeSelector"], [each["key"] for each in pod["spec"]["tolerations"]]) == (selector, tolerated)


def test_kueue_and_a_gang_count_each_group_at_its_own_size():
    marks = [pod["metadata"]["annotations"] for pod in pods(CPU, scheduling={"queue": "a"})]
    assert len({mark["kueue.x-k8s.io/role-hash"] for mark in marks}) == 3
    assert {mark["kueue.x-k8s.io/pod-group-total-count"] for mark in marks} == {"4"}
    [gang] = scheduling.pod_groups(ray_job(ray={"groups": [CPU]}, scheduling={"gang": "Volcano"}), RAY_SETTINGS)
    assert (gang["spec"]["minMember"], float(gang["spec"]["minResources"]["cpu"])) == (4, 33)


def test_only_the_autoscalers_container_gets_a_token_and_only_if_a_group_autoscales():
    def cluster(group):
        return kuberay.cluster(ray_job("KubeRay", ray={"groups": [group]}), RAY_SETTINGS)["spec"]

    assert "enableInTreeAutoscaling" not in cluster(CPU)
    spec = cluster(CPU | {"nodes": 0, "maxNodes": 5, "idleSeconds": 0})
    sizes = [
        [group.get(key) for key in ("replicas", "minReplicas", "maxReplicas", "idleTimeoutSeconds")]
        for group in spec["workerGroupSpecs"]
    ]
    assert (spec["enableInTreeAutoscaling"], sizes) == (True, [[1, 1, 1, None], [0, 0, 5, 0]])
    head = spec["headGroupSpec"]["template"]["spec"]
    assert head["automountServiceAccountToken"] is False
    mounts = [mount for each in head["containers"] + head["initContainers"] for mount in each["volumeMounts"]]
    assert autoscaler.ACCOUNT not in {mount["name"] for mount in mounts}
    assert named(spec["autoscalerOptions"]["volumeMounts"], autoscaler.ACCOUNT)["readOnly"]
