"""Runs the commands of each page in docs/guide, as they are written."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.docs.pages import ROOT, blocks, snippet
from tests.e2e import outages
from tests.e2e.cluster import kubectl
from tests.e2e.job import Job
from tests.e2e.outages import helm

pytestmark = pytest.mark.slow
QUEUE = "examples/guide/queue.yaml"


@pytest.fixture
def shell(cluster, namespace, tmp_path):
    """Return a function that runs a command in a copy of examples/guide, as a user of the test's namespace."""
    config = json.loads(kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
    config["contexts"][0]["context"]["namespace"] = namespace
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    variables = os.environ | cluster.s3_variables | {"KUBECONFIG": str(tmp_path / "kubeconfig")}
    for name in ("examples/guide", "charts"):
        shutil.copytree(ROOT / name, tmp_path / name)

    def run(*command, folder="examples/guide", typed=""):
        done = subprocess.run(
            command, cwd=tmp_path / folder, env=variables, input=typed, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"
        return done.stdout

    return run


@pytest.fixture
def follow(shell, namespace):
    """Return a function that runs a page's blocks of shell, and returns each one's output."""

    def run(page, wanted=lambda script: True, **options):
        scripts = (block.text for block in blocks("sh") if block.page == ROOT / f"docs/guide/{page}.md")
        own = (script.replace("s3://runs/", f"s3://runs/{namespace}/") for script in filter(wanted, scripts))
        return [shell("bash", "-euo", "pipefail", "-c", script, **options) for script in own]

    return run


def test_a_first_job(follow):
    local, submitted, looked = follow("first-job")
    assert all("step 100 loss" in output for output in (local, submitted, looked))
    assert looked.splitlines()[1].split()[:2] == ["first", "Succeeded"]


def test_keeping_and_fetching_results(follow, tmp_path):
    _, deleted, sweep = follow("results")
    first, again = ((tmp_path / f"examples/guide/{name}/out/model.pt").read_bytes() for name in ("kept", "again"))
    assert first == again
    assert deleted.strip()
    losses = {row.split(",")[0]: float(row.split(",")[-1]) for row in sweep.splitlines() if ",100," in row}
    assert losses["lr-1"] < losses["lr-01"] < losses["lr-001"]
    assert "lr=0.001" in sweep


def test_surviving_faults(follow, cluster, namespace, tmp_path):
    from safetensors.numpy import load_file

    drill, _, _ = follow("faults")
    assert "resumes exactly" in drill
    status = Job(cluster, namespace, "robust").status
    assert (status["phase"], status["failures"], status["disruptions"]) == ("Succeeded", 0, 1)
    assert status["attempts"][1]["firstStep"] == status["attempts"][0]["lastStep"] + 1
    assert load_file(tmp_path / "examples/guide/model.safetensors")["weight"].round(1).tolist() == [[1] * 8]


def test_working_from_a_notebook(shell, follow):
    assert shell(sys.executable, "-c", snippet("notebook")).splitlines()[-2:] == ["0.5", "5"]
    reruns, _ = follow("notebook")
    assert reruns.count("step 100 loss") == 2


def test_finding_out_what_went_wrong(follow, cluster, namespace):
    failed, mended, paused = follow("what-went-wrong", typed="p step * 1111\nc\n")
    assert "invalid float value: '0,1'" in failed
    assert "resumable.py" in failed
    assert "step 100 loss" in mended
    assert all(text in paused for text in ("Rank 1: train.py:26", "5555")), paused
    assert Job(cluster, namespace, "paused").succeeds()["attempt"] == 1


@pytest.fixture
def uninstalled(cluster, tmp_path, shell):
    """Remove the release for the test, and put the development cluster's images and S3 into the page's values."""
    development = json.loads(helm("get", "values", "trainyard", "-o", "json"))
    file = tmp_path / "examples/guide/values.yaml"
    own = {name: development[name] for name in ("image", "trainerImage", "s3", "jobs")} | {"imageRegistry": ""}
    values = yaml.safe_load(file.read_text()) | own
    # A development node has no CUDA image, and fewer cores than come with 8 GPUs by default.
    values["cudaTrainerImage"] = development["trainerImage"]
    values["templates"]["gpu"]["spec"]["resources"] = {"requests": {"cpu": "500m"}}
    file.write_text(json.dumps(values))
    helm("uninstall", "trainyard", "--wait")
    yield
    again = ("--install", "--reset-values", "--values=-")
    helm("upgrade", "trainyard", ROOT / "charts/trainyard", *again, given=json.dumps(development))
    outages.settled(cluster)
    kubectl("delete", "namespace", "research", "--ignore-not-found")


@pytest.mark.disruptive
def test_running_it_for_a_team(follow, uninstalled):
    _, _, used, _, _ = follow("team", lambda script: QUEUE not in script, folder=".")
    assert all(text in used for text in ("8 GPUs for each pod", "step 100 loss"))
    assert kubectl("get", "tj", "-n", "research", "-o", "jsonpath={.items[*].status.phase}") == "Succeeded"


@pytest.mark.disruptive
@pytest.mark.kueue
def test_running_it_for_a_team_with_a_queue(follow, cluster, uninstalled):
    try:
        with cluster.capacity("nvidia.com/gpu", 8):
            _, _, _, queued, _, _ = follow("team", folder=".")
    finally:
        kubectl("delete", "-f", ROOT / QUEUE, "--ignore-not-found", "--wait=false")
    assert "step 100 loss" in queued
    assert queued.splitlines()[-1].split()[1:4] == ["research", "research", "True"], "queue, quota and admission"
