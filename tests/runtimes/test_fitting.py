"""A pod's labels, user, entrypoint, image and requests, as other people's images and clusters need them."""

from dataclasses import replace

import pytest

from tests.runtimes.jobs import SETTINGS, environment, job_of, member_pod, pod_of, template, trainer

KEPT = ["team", "app.kubernetes.io/name", "example.com/cost-centre", "array.io/x"]
ACTED_ON = [
    "kueue.x-k8s.io/queue-name",
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/instance",
    "helm.sh/chart",
    "kustomize.toolkit.fluxcd.io/name",
    "applyset.kubernetes.io/part-of",
    "trainyard.dev/leader",
    "trainyard.dev/job",
]


def test_a_jobs_labels_reach_its_pods_unless_a_controller_acts_on_them_or_the_pod_has_its_own():
    job = job_of(podTemplate={"metadata": {"labels": {"tier": "pod's"}}})
    job = replace(job, labels=dict.fromkeys([*KEPT, *ACTED_ON, "tier", "sidecar.istio.io/inject"], "job's"))
    labels = member_pod(job, 0)["metadata"]["labels"]
    assert [name for name, value in labels.items() if value == "job's"] == KEPT


def test_the_images_user_keeps_its_home():
    settings = SETTINGS.model_copy(
        update={"pod_security_context": {"runAsUser": 1, "runAsNonRoot": True, "fsGroup": 2}}
    )
    pod = pod_of(settings, script="a.py", image="mine", useImageUser=True)
    assert pod["spec"]["securityContext"] == {"seccompProfile": {"type": "RuntimeDefault"}, "fsGroup": 2}
    assert ("HOME" in environment(pod), environment(pod)["TRAINYARD_OVERRIDDEN"]) == (False, "entrypoint")


def test_the_images_entrypoint_is_given_the_agent_to_run():
    usual = trainer(pod_of(script="a.py", image="mine"))
    wrapped = trainer(pod_of(script="a.py", image="mine", useImageEntrypoint=True))
    assert (wrapped.get("command"), wrapped["args"]) == (None, usual["command"] + usual["args"])


def claiming(source):
    claims = {"resourceClaims": [{"name": "device", "resourceClaimTemplateName": source}]}
    return {"podTemplate": {"spec": template(resources={"claims": [{"name": "device"}]})["spec"] | claims}}


@pytest.mark.parametrize(
    ("fields", "image", "check"),
    [
        ({}, "cpu:1", None),
        ({"gpusPerNode": 1}, "cuda:1", "held"),
        ({"resources": {"limits": {"nvidia.com/mig-1g.10gb": 2}}}, "cuda:1", "held"),
        ({"resources": {"limits": {"nvidia.com/gpu.shared": 1}}}, "cuda:1", "held"),
        ({"resources": {"limits": {"nvidia.com/hostdev": 1}}}, "cpu:1", None),
        (claiming("single-gpu"), "cuda:1", "claimed"),
        (claiming("rdma"), "cpu:1", "claimed"),
    ],
)
def test_gpus_by_any_name_get_the_cuda_image_the_check_and_their_own_requests(fields, image, check):
    pod = pod_of(SETTINGS.model_copy(update={"gpu_rank_requests": {"cpu": 8}}), **fields)
    assert (trainer(pod)["image"], environment(pod).get("TRAINYARD_CHECK_GPUS")) == (image, check)
    assert trainer(pod)["resources"]["requests"]["cpu"] == ("8" if image == "cuda:1" else "0.5")


@pytest.mark.parametrize(
    ("chart", "own", "protected"), [(False, None, True), (False, True, False), (True, None, False), (True, False, True)]
)
def test_karpenter_may_evict_only_an_interruptible_job(chart, own, protected):
    pod = pod_of(SETTINGS.model_copy(update={"interruptible": chart}), scheduling={"interruptible": own})
    assert ("karpenter.sh/do-not-disrupt" in pod["metadata"]["annotations"]) == protected


MOUNT = {"volumeMounts": [{"name": "trainyard-shm", "mountPath": "/cache"}]}


@pytest.mark.parametrize(
    ("fields", "own"),
    [
        ({}, True),
        ({"podTemplate": {"spec": {"initContainers": [{"name": "fill", **MOUNT}]}}}, True),
        ({"podTemplate": {"spec": {"containers": [{"name": "loader", **MOUNT}]}}}, False),
        ({"podTemplate": {"spec": {"hostIPC": True}}}, False),
        ({"volumes": [{"claimName": "fast", "mountPath": "/dev/shm"}]}, False),
    ],
)
def test_the_agent_may_empty_only_shared_memory_that_nobody_else_uses(fields, own):
    assert ("TRAINYARD_OWN_SHARED_MEMORY" in environment(pod_of(**fields))) == own
