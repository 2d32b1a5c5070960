"""Templates, as an admin writes them and a researcher uses them."""

import json
import subprocess

import pytest
import yaml

from tests.e2e.cluster import OPERATOR_NAMESPACE, ROOT, kubectl
from tests.e2e.job import Job, counters, manifest, script
from tests.e2e.outages import helm
from tests.waiting import eventually

SHOW = script("""
    import os, signal
    print("attempt", os.environ["TRAINYARD_ATTEMPT"], os.environ["SITE"], os.environ["GREETING"], flush=True)
    signal.pause()
""") | {"timeouts": {"graceSeconds": 2}}


def example(name):
    return yaml.safe_load((ROOT / f"examples/templates/{name}.yaml").read_text())


def write(namespace, template):
    kubectl("apply", "-n", namespace, "-f", "-", given=json.dumps(template))


def trainyard(namespace, *words):
    return subprocess.run(["trainyard", *words, "-n", namespace], capture_output=True, text=True)


def test_a_job_waits_for_its_template_and_keeps_it_until_the_job_is_edited(cluster, namespace):
    own = {"template": "cpu", "env": [{"name": "GREETING", "value": "from-$(SITE)"}]}
    job = Job.apply(cluster, namespace, manifest("job", SHOW | own))
    message = job.until(phase="Pending", reason="TemplateMissing")["message"]
    assert f"no template cpu in the namespace {namespace} or {OPERATOR_NAMESPACE}" in message

    def write_cpu(site):
        template = example("cpu")
        template["spec"] |= {"env": [{"name": "SITE", "value": site}], "image": cluster.settings["plainImage"]}
        write(namespace, template)

    write_cpu("first")
    job.logs("attempt 1 first from-first")
    assert job.status["store"].startswith("s3://runs/jobs/")
    assert job.pod()["spec"]["containers"][0]["resources"]["limits"] == {"memory": "4Gi"}
    assert example("cpu")["description"] in trainyard(namespace, "templates").stdout

    write_cpu("second")
    dry = trainyard(namespace, "submit", "--dry-run", "--template=cpu", "--cpu=2", "--no-code", "train.py")
    shown = yaml.safe_load(dry.stdout)["spec"]
    assert (shown["env"][0]["value"], shown["resources"]["requests"]) == ("second", {"cpu": "2", "memory": "1Gi"})
    kubectl("delete", "tt", "cpu", "-n", namespace)
    kubectl("delete", "pod", job.pod_name(), "-n", namespace)
    job.logs("attempt 2 first from-first")
    explained = trainyard(namespace, "explain", "job").stdout
    assert f"Template: {namespace}/cpu, generation 1" in explained
    assert "value: first" in explained

    write_cpu("third")
    job.edit(suspend=True)
    job.until(phase="Suspended")
    job.edit(suspend=False, args=["edited"])
    job.logs("attempt 3 third from-third")
    assert counters(job.status) == {"attempt": 3, "failures": 0, "disruptions": 1, "restarts": 1}

    greedy = Job.apply(
        cluster, namespace, manifest("greedy", SHOW | own | {"resources": {"requests": {"memory": "8Gi"}}})
    )
    status = greedy.fails()
    assert status["reason"] == "InvalidSpec"
    assert f"The job's resources and the resources of the template {namespace}/cpu cannot" in status["message"]


@pytest.mark.parametrize(
    ("name", "device"), [("infiniband", "rdma/rdma_shared_device_a"), ("efa", "vpc.amazonaws.com/efa")]
)
def test_the_api_server_accepts_the_pods_of_an_example(cluster, namespace, name, device):
    kubectl("create", "serviceaccount", "training", "-n", namespace)
    write(namespace, example(name))
    job = Job.apply(cluster, namespace, manifest("job", SHOW | {"template": name, "nodes": 2}))
    for pod in job.await_pods(2):
        limits = pod["spec"]["containers"][0]["resources"]["limits"]
        assert (limits["nvidia.com/gpu"], device in limits) == ("8", True)


@pytest.mark.slow
@pytest.mark.disruptive
def test_the_chart_brings_the_crd_and_shared_templates_in_one_upgrade_and_then_manages_them(cluster, namespace):
    def upgrade(site):
        spec = {"env": [{"name": name, "value": site} for name in ("SITE", "GREETING")]}
        values = {
            "templates": {"shared": site and {"spec": spec}},
            "rbac": {"templateReaders": [{"kind": "User", "name": "reader"}] if site else []},
        }
        chart = ROOT / "charts/trainyard"
        helm("upgrade", "trainyard", chart, "--reset-then-reuse-values", "-f", "-", given=json.dumps(values))

    def shared():
        return kubectl("get", "tt", "-n", OPERATOR_NAMESPACE, "-o", "jsonpath={..env[0].value}", "--as=reader")

    kubectl("delete", "crd", "trainingtemplates.trainyard.dev")
    job = Job.apply(cluster, namespace, manifest("job", SHOW | {"template": "shared"}))
    try:
        assert "CRD of TrainingTemplates is not installed" in job.until(reason="TemplateMissing")["message"]
        upgrade("first")
        job.logs("attempt 1 first first")
        assert job.status["template"]["namespace"] == OPERATOR_NAMESPACE
        upgrade("second")
        assert shared() == "second"
        assert "shared" in trainyard(namespace, "templates").stdout
    finally:
        upgrade(None)
    eventually(lambda: not kubectl("get", "tt", "-n", OPERATOR_NAMESPACE, "-o", "name"), "the template to go")
    assert counters(job.status) == {"attempt": 1, "failures": 0, "disruptions": 0, "restarts": 0}
