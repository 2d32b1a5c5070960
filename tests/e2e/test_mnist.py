import io
import json
import os
from pathlib import Path

import pytest
import torch
import yaml

from tests.e2e.cluster import ROOT, kubectl
from tests.e2e.job import Job
from tests.waiting import eventually

FULL_DATA = os.environ.get("TRAINYARD_DATA")


def test_the_example_trains_on_two_nodes_and_shows_its_result(cluster, namespace):
    example = yaml.safe_load((ROOT / "examples/mnist.yaml").read_text())
    example["spec"]["checkpoint"]["uri"] = uri = f"s3://runs/{namespace}"
    job = Job.apply(cluster, namespace, example)

    assert job.until(phase="Running")["nodes"]["ready"] == 2
    kubectl("wait", "-n", namespace, "--for=condition=Succeeded", "--timeout=420s", "tj/mnist")
    status = job.status
    assert status["progress"]["percent"] == 100
    assert float(status["progress"]["metrics"]["accuracy"]) > 0.8
    assert status["output"] == f"{uri}/checkpoint-3.pth.tar"
    assert torch.load(io.BytesIO(cluster.read(status["output"])))["model"]["fc2.bias"].shape == (10,)

    header, row = kubectl("get", "tj", "-n", namespace, "-o", "wide").splitlines()
    assert " ".join(header.split()) == "NAME PHASE NODES PROGRESS LOSS RESTARTS AGE REASON SAMPLES/S ETA"
    assert all(text in row for text in ("Succeeded", "(100%)", status["progress"]["metrics"]["loss"], "Completed"))
    job.event("Completed")

    job.succeeds()
    assert all(pod["status"]["phase"] == "Succeeded" for pod in job.pods()), [pod["status"] for pod in job.pods()]
    assert len({pod["spec"]["nodeName"] for pod in job.pods()}) == 2
    assert "[rank 0] epoch 3" in job.log(0)
    everything = job.log() + json.dumps([cluster.get(job.path), job.pods(), job.events()])
    assert cluster.s3_keys["AWS_SECRET_ACCESS_KEY"] not in everything

    kubectl("delete", "tj", "mnist", "-n", namespace)
    eventually(lambda: not job.pods() and not cluster.get(f"{job.core}/services")["items"], "the children to go")


@pytest.mark.slow
@pytest.mark.skipif(not FULL_DATA, reason="TRAINYARD_DATA does not name a folder that holds mnist/")
def test_four_ranks_reach_98_percent_on_all_of_mnist(cluster, apply, mnist):
    for file in Path(FULL_DATA, "mnist").iterdir():
        cluster.s3.upload_file(file, "datasets", f"mnist-full/{file.name}")
    job = apply(nodes=2, processesPerNode=2, **mnist(data="s3://datasets/mnist-full"))

    assert job.until(lambda status: "etaSeconds" in status.get("progress", {}))["progress"]["percent"] < 100
    metrics = job.succeeds(800)["progress"]["metrics"]
    assert metrics["evalRows"] == "10000"
    assert float(metrics["accuracy"]) >= 0.98
