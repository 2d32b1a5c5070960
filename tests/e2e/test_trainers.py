"""The larger trainers' examples, on two nodes and real storage, with a rank killed in mid-run."""

import os
import subprocess
import sys

import hdfs_native
import pytest
import yaml

from tests.e2e.cluster import ROOT
from tests.e2e.job import SMALL, counters

KILL_AFTER_A_CHECKPOINT = """
import glob, os, time
for _ in range(50_000):
    for path in glob.glob("/trainyard/run/attempts/1/*.note"):
        if '"checkpoint"' in open(path).readline():
            raise SystemExit(os.kill(int(os.path.basename(path).split(".")[0]), 9))
    time.sleep(0.005)
"""


@pytest.fixture(scope="module")
def hdfs(cluster):
    started = subprocess.run([ROOT / "hack/cluster", "start-hdfs"], stdout=subprocess.PIPE, text=True)
    if started.returncode == 3:
        pytest.skip("only the bare cluster has HDFS")
    assert started.returncode == 0
    return started.stdout.strip()


def example(name, **parameters):
    spec = yaml.safe_load((ROOT / f"examples/{name}.yaml").read_text())["spec"]
    spec["trainer"][name] |= parameters
    return spec | {"resources": SMALL}


def generate(cluster, name, folder):
    """Generate data of the example's slot sizes, and return the example's spec for that data."""
    sizes = ",".join(map(str, example(name)["trainer"][name]["slotSizes"]))
    access = cluster.s3_variables | {"HADOOP_USER_NAME": "research"}
    command = ["trainyard_trainers.clicks.generate", "--output", folder, "--rows=32768", f"--slot-sizes={sizes}"]
    subprocess.run([sys.executable, "-m", *command], env=os.environ | access, check=True)
    return example(name, data=f"{folder}/train/_file_list.txt", evalData=f"{folder}/val/_file_list.txt")


def undisturbed_and_killed(apply, spec, runs):
    def start(name):
        return apply(name, **spec | {"checkpoint": {"uri": f"{runs}/{name}", "everySteps": 20}})

    undisturbed = start("undisturbed").succeeds()
    job = start("killed")
    job.exec(0, "python3", "-c", KILL_AFTER_A_CHECKPOINT)
    killed = job.succeeds()
    assert counters(killed) == {"attempt": 2, "failures": 1, "disruptions": 0, "restarts": 1}
    assert 0 < killed["resumedFrom"]["step"] < killed["progress"]["step"]
    assert "ColdStart" not in job.story()
    assert killed["progress"]["metrics"]["evalLoss"] == undisturbed["progress"]["metrics"]["evalLoss"]
    return killed


def assert_same_model_files(read, runs, status):
    step = status["progress"]["step"]
    for name in (f"_dense_{step}.model", f"0_sparse_{step}.model/key", f"0_sparse_{step}.model/emb_vector"):
        assert read(f"{runs}/killed/{name}") == read(f"{runs}/undisturbed/{name}") != b""
    assert float(status["progress"]["metrics"]["auc"]) > 0.65


def test_dlrm_on_hdfs(cluster, namespace, apply, hdfs):
    def read(uri):
        with hdfs_native.Client(hdfs).read(uri.removeprefix(hdfs)) as file:
            return file.read()

    runs = f"{hdfs}/user/research/{namespace}"
    status = undisturbed_and_killed(apply, generate(cluster, "dlrm", f"{runs}/data"), runs)
    assert_same_model_files(read, runs, status)


@pytest.mark.slow
def test_dcn_on_s3(cluster, namespace, apply):
    runs = f"s3://runs/{namespace}"
    status = undisturbed_and_killed(apply, generate(cluster, "dcn", f"{runs}/data"), runs)
    assert_same_model_files(cluster.read, runs, status)


def test_modernbert_on_s3(cluster, namespace, apply, tmp_path):
    from tests.modernbert import tiny

    for file in [*tiny.write_model(tmp_path / "model").iterdir(), *tiny.write_data(tmp_path / "data").iterdir()]:
        cluster.s3.upload_file(file, "runs", f"{namespace}/{file.relative_to(tmp_path)}")
    hub = {"metadata": {"name": "hub"}, "stringData": {"HF_TOKEN": "hf_made_up_token"}}
    cluster.send("POST", f"/api/v1/namespaces/{namespace}/secrets", hub)
    runs = f"s3://runs/{namespace}"
    spec = example("modernbert") | {"huggingFace": {"secretName": "hub"}}
    learnable = {"learningRate": 0.01, "warmupSteps": 5, "batchSize": 2, "accumulationSteps": 2, "epochs": 4}
    spec["trainer"] = {"modernbert": {"model": f"{runs}/model", "data": f"{runs}/data"} | learnable}

    status = undisturbed_and_killed(apply, spec, runs)
    weights = [cluster.read(f"{runs}/{name}/model/model.safetensors") for name in ("killed", "undisturbed")]
    assert weights[0] == weights[1]
    assert float(status["progress"]["metrics"]["perplexity"]) < 20
    assert cluster.s3.list_objects_v2(Bucket="runs", Prefix=f"{namespace}/killed/tensorboard/")["KeyCount"]


@pytest.mark.slow
def test_hadoops_files_name_the_file_system_and_the_user_decides_access(cluster, namespace, apply, hdfs):
    site = f"<configuration><property><name>fs.defaultFS</name><value>{hdfs}</value></property></configuration>"
    files = {"metadata": {"name": "hadoop"}, "data": {"core-site.xml": site}}
    cluster.send("POST", f"/api/v1/namespaces/{namespace}/configmaps", files)

    def mnist(user):
        trainer = {
            "mnist": {"data": "s3://datasets/mnist", "maxSteps": 2, "output": f"hdfs:///user/research/{namespace}"}
        }
        return apply(user, trainer=trainer, s3={"secretName": "s3"}, hdfs={"user": user, "configMap": "hadoop"})

    refused = mnist("visitor").fails()
    assert refused["reason"] == "StorageAccessDenied"
    assert "hdfs.user" in refused["message"]
    assert mnist("research").succeeds()["output"].endswith(f"/user/research/{namespace}/checkpoint-1.pth.tar")
