"""The pods of Ray jobs."""

import json

import pytest

from tests.runtimes.jobs import SETTINGS, environment, job_of, kubelet_expand, member_pod, template, trainer
from trainyard.runtimes import kuberay, submitter
from trainyard_agent.supervisor.launch import Launch

GIB = 2**30
RAY_SETTINGS = SETTINGS.model_copy(update={"ray_head_requests": {"cpu": "500m", "memory": "2Gi"}})
SECRET = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "mine", "key": "key"}}}


def ray_job(cluster="Pods", **spec):
    return job_of(runtime="Ray", status={"rayCluster": cluster}, **spec)


def ray_pod(node_rank, cluster="Pods", **spec):
    return member_pod(ray_job(cluster, **spec), node_rank, RAY_SETTINGS)


def launch(pod):
    return Launch.parse([kubelet_expand(word, environment(pod)) for word in trainer(pod)["args"]])


def offered(pod):
    options = dict(option[2:].split("=") for option in launch(pod).ray)
    return tuple(int(options[name]) for name in ("num-cpus", "num-gpus", "memory", "object-store-memory"))


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, (1, 0, GIB, int(0.3 * GIB))),
        ({"gpusPerNode": 4}, (2, 4, 4 * GIB, int(1.2 * GIB))),
        ({"resources": {"requests": {"cpu": 1}, "limits": {"cpu": "2500m", "amd.com/gpu": 1}}}, (3, 1, GIB, 322122547)),
        ({"resources": {"limits": {"memory": "100Gi"}}, "sharedMemory": "10Gi"}, (1, 0, 100 * GIB, 9 * GIB)),
        ({"podTemplate": template(resources={"limits": {"cpu": 8, "memory": "128Mi"}})}, (8, 0, 2**27, 80 * 2**20)),
    ],
)
def test_ray_offers_what_the_pod_has_and_the_head_nothing(spec, expected):
    assert offered(ray_pod(1, **spec)) == expected
    head = ray_pod(0, **spec)
    assert offered(head)[:3] == (0, 0, 2 * GIB)
    assert trainer(head)["resources"] == {"requests": {"cpu": "0.5", "memory": str(2 * GIB)}, "limits": {}}


def test_the_head_has_the_workers_image_and_template_and_then_its_own():
    shared = {"spec": {"serviceAccountName": "training", "priorityClassName": "low", "resourceClaims": [{"name": "a"}]}}
    own = {"podTemplate": {"spec": {"priorityClassName": "high"}}, "resources": {"limits": {"memory": "8Gi"}}}
    head, worker = (ray_pod(rank, gpusPerNode=1, podTemplate=shared, ray={"head": own}) for rank in (0, 1))
    assert trainer(head)["image"] == trainer(worker)["image"] == "cuda:1"
    assert head["spec"]["tolerations"] == worker["spec"]["tolerations"]
    assert (head["spec"]["serviceAccountName"], head["spec"]["priorityClassName"]) == ("training", "high")
    assert "resourceClaims" not in head["spec"]
    assert (offered(head)[2], worker["spec"]["priorityClassName"]) == (8 * GIB, "low")
    assert (launch(head).words, launch(worker).words) == (["train.py"], [])


def test_a_ray_cluster_fits_kuberays_names_and_keeps_the_agent():
    job = ray_job("KubeRay", nodes=3)
    made = kuberay.cluster(job.__class__("x" * 50, job.namespace, job.uid, job.spec, job.status), RAY_SETTINGS)
    assert len(made["metadata"]["name"]) == 50
    [workers] = made["spec"]["workerGroupSpecs"]
    assert (workers["replicas"], workers["rayStartParams"]["num-cpus"]) == (3, "1")
    for group, role in ((made["spec"]["headGroupSpec"], "head"), (workers, "worker")):
        pod = group["template"]
        assert pod["metadata"]["annotations"]["ray.io/overwrite-container-cmd"] == "true"
        assert (launch(pod).role, launch(pod).words, pod["metadata"]["labels"]["trainyard.dev/role"]) == (
            role,
            [],
            role,
        )


@pytest.mark.parametrize("forward", [False, True])
def test_the_submitter_holds_secrets_for_the_remote_job_only_when_told_to(forward):
    spec = {
        "ray": {"cluster": "External", "address": "https://ray", "secretName": "ray", "forwardSecrets": forward},
        "env": [{"name": "PATH", "value": "/far"}, {"name": "B", "value": "$(PATH):$$(PATH):$(NONE)"}, SECRET],
        "envFrom": [{"secretRef": {"name": "all"}}],
        "s3": {"secretName": "s3"},
        "image": "big:1",
        "script": "train.py",
        "gpusPerNode": 8,
    }
    pod = ray_pod(0, "External", **spec)
    assert (trainer(pod)["image"], trainer(pod)["resources"]["limits"]) == ("agent:1", {})
    assert "PATH" not in environment(pod)
    assert environment(pod)["TRAINYARD_REMOTE_B"].startswith("/far:$(PATH):")
    held = {name for name in ("mine", "all", "s3") if f'"{name}"' in json.dumps(pod)}
    assert held == ({"mine", "all", "s3"} if forward else set())
    assert submitter.withheld(ray_job("External", **spec), RAY_SETTINGS) == ([] if forward else ["all", "mine", "s3"])
