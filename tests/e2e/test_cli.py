"""The trainyard command and the Python client."""

import base64
import functools
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.command import move_in, runner
from tests.e2e.cluster import kubectl
from tests.e2e.job import SMALL, Job, manifest
from tests.waiting import eventually
from trainyard.client import Client, NotFound, Spec
from trainyard.client.apiserver import connection

DISTILGPT2 = os.environ.get("TRAINYARD_DISTILGPT2")
ODD = ["a b", 'it\'s "so"', "$(HOME)", "$$", "", "学習率"]
COUNTER = """
import itertools, os, signal, time
signal.signal(signal.SIGUSR1, lambda *_: os._exit(3))
attempt = os.environ["TRAINYARD_ATTEMPT"]
for number in range(3) if attempt == "3" else itertools.count():
    print(attempt, number)
    time.sleep(0.4 if number % 5 == 4 else 0)
"""


@pytest.fixture
def project(monkeypatch, tmp_path):
    return move_in(monkeypatch, tmp_path)


@pytest.fixture
def trainyard(project, namespace, monkeypatch, capfdbinary):
    run = runner(monkeypatch, capfdbinary)
    return lambda *words: run("-n", namespace, *words)


@pytest.fixture
def small(cluster):
    return ["--name", "job", "--image", cluster.settings["plainImage"], "--cpu", "50m", "--memory", "128Mi"]


def owned(cluster, namespace):
    core = f"/api/v1/namespaces/{namespace}"
    lists = (cluster.get(f"{core}/{kind}?labelSelector=trainyard.dev/job") for kind in ("configmaps", "secrets"))
    return {item["metadata"]["name"]: item for listed in lists for item in listed["items"]}


def test_a_folder_runs_as_typed_and_leaves_nothing(trainyard, project, small, cluster, namespace):
    (project / "模型 $(A).py").write_text(
        "import os, sys\n"
        "print(sys.argv[1:], os.environ['A'], os.environ['HF_TOKEN'] == 'hf_made_up', open('l').read())\n"
        "sys.stdout.buffer.write(b'1%\\r\\xff' + b'x' * 40000 + b'\\n')\n"
    )
    (project / "data").write_text("linked")
    (project / "l").symlink_to("data")
    for name, text in {
        ".cache/huggingface/token": "hf_made_up\n",
        ".aws/credentials": "[default]\naws_access_key_id=MADEUP\naws_secret_access_key=made-up-too",
    }.items():
        (Path.home() / name).parent.mkdir(parents=True)
        (Path.home() / name).write_text(text)
    flags = ["--nodes", 2, "-e", "A=$(HOME)$$", "--sync-secrets", "aws,huggingface"]
    done = trainyard("submit", "模型 $(A).py", *small, *flags, "--", *ODD)
    assert done.code == 0, done.err
    assert "made" not in done.err
    lines = ["[rank N] " + f"{ODD} $(HOME)$$ True linked\n", "[rank N] 1%\r", "[rank N] \udcff" + "x" * 40000 + "\n"]
    expected = [line.replace("N", rank, 1).encode(errors="surrogateescape") for rank in "01" for line in lines]
    assert sorted(done.data.splitlines(keepends=True)) == sorted(expected)
    assert trainyard("logs", "job", "--rank", 1).data == b"".join(expected[3:])
    assert "Succeeded" in trainyard("list").out
    assert "finished job" in trainyard("suspend", "job").complaint
    assert base64.b64decode(owned(cluster, namespace)["job-aws"]["data"]["AWS_ACCESS_KEY_ID"]) == b"MADEUP"
    assert trainyard("delete", "tj/job").out == "job deleted\n"
    eventually(lambda: not owned(cluster, namespace), "the ConfigMap and the Secrets to be collected")


def test_a_large_folder_travels_by_s3_and_a_failure_is_explained(
    trainyard, project, small, cluster, namespace, monkeypatch
):
    for name, value in cluster.s3_variables.items():
        monkeypatch.setenv(name, value)
    (project / "weights").write_bytes(random.Random(0).randbytes(1_100_000))
    (project / "train.py").write_text("import os\nprint(os.path.getsize('weights'))\nimport absent_package")
    flags = ["--checkpoint", f"s3://runs/{namespace}/run", "--s3-secret", "s3", "--max-failures", 1]
    done = trainyard("submit", "train.py", *small, *flags)
    assert (done.code, done.out.count("[rank 0] 1100000\n")) == (1, 2), done.err
    assert f"s3://runs/{namespace}/trainyard-code/" in done.err
    assert f"trainyard explain job -n {namespace}" in done.err
    story = trainyard("explain", "job").out
    assert all(words in story for words in ("2 failures", "rank 0", "Traceback", "holds absent_package")), story
    assert json.loads(trainyard("explain", "job", "-o", "json").out)["reason"] == "ModuleMissing"
    assert [trainyard(*words, "job").code for words in (["watch"], ["logs", "-f"])] == [1, 1]
    stored = functools.partial(cluster.s3.list_objects_v2, Bucket="runs", Prefix=f"{namespace}/trainyard-code/")
    assert stored()["KeyCount"] == 1
    assert trainyard("delete", "job").code == 0
    assert stored()["KeyCount"] == 0


@pytest.mark.slow
def test_logs_follow_restarts_new_pods_and_broken_streams(project, cluster, namespace, monkeypatch):
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 0.3)
    (project / "train.py").write_text(COUNTER)
    client, job, seen = Client(namespace), Job(cluster, namespace, "job"), {}
    client.submit(
        Spec(script="train.py", image=cluster.settings["plainImage"], resources=SMALL), name="job", folder="."
    )
    for line in client.logs("job", follow=True, rank=0):
        attempt, number = map(int, str(line).split()[2:])
        seen.setdefault(attempt, []).append(number)
        if (attempt, number) == (1, 12):
            job.exec(0, "sh", "-c", "kill -USR1 1")
        if (attempt, number) == (2, 12):
            cluster.send("DELETE", f"{job.core}/pods/{line.pod}")
    assert seen == {attempt: list(range(len(seen[attempt]))) for attempt in (1, 2)} | {3: [0, 1, 2]}
    assert client.wait("job").restarts == 2


def test_refusals_get_one_line_and_leave_nothing(trainyard, project, cluster, namespace):
    def refused(name="job", **spec):
        (project / "job.json").write_text(json.dumps(manifest(name, {"script": "train.py", "suspend": True} | spec)))
        done = trainyard("submit", "-f", "job.json", "-d")
        assert done.code == 2
        return done.err.splitlines()[-1]

    assert refused(node=2).endswith('unknown field "spec.node"')
    assert refused(module="a").endswith("spec: give at most one of trainer, script, module and command")
    assert "lower-case letters" in refused("a.b")
    assert f"no job named job in namespace {namespace}" in trainyard("logs", "job").complaint
    assert owned(cluster, namespace) == {}

    cluster.send("POST", f"/api/v1/namespaces/{namespace}/secrets", {"metadata": {"name": "job-huggingface"}})
    (Path.home() / ".cache/huggingface").mkdir(parents=True)
    (Path.home() / ".cache/huggingface/token").write_text("hf_made_up")
    done = trainyard("submit", "-m", "a", "--no-code", "--name", "job", "--sync-secrets", "huggingface")
    assert "is in the way" in done.complaint
    assert Client(namespace).list() == []

    (project / "job.json").write_text(json.dumps(manifest("job", {"script": "train.py", "suspend": True})))
    kubectl("apply", "-f", "-", given=trainyard("submit", "-f", "job.json", "--dry-run").out)
    assert "a job named job exists" in refused()


def test_an_interrupted_submit_leaves_nothing(project, cluster, namespace, monkeypatch):
    """The signal comes after the API server has created an object, and before the client reads the answer."""
    read = connection.Connection._read

    def interrupted(*given):
        if next(count) == position:
            signal.raise_signal(signal.SIGTERM)
        return read(*given)

    monkeypatch.setattr(connection.Connection, "_read", interrupted)
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    for position in range(3):  # noqa: B007
        count = itertools.count()
        with pytest.raises(SystemExit, match="143"):
            Client(namespace).submit(Spec(script="train.py", suspend=True), folder=".", sync_secrets=["huggingface"])
        assert Client(namespace).list() == []
    eventually(lambda: not owned(cluster, namespace), "the ConfigMap and the Secret to be collected")


def test_no_permission(trainyard, project, namespace):
    config = json.loads(kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
    config["users"][0]["user"] = {"token": kubectl("create", "token", "default", "-n", namespace).strip()}
    (project / "config").write_text(json.dumps(config))
    said = trainyard("list", "--kubeconfig", "config").complaint
    assert "no permission" in said
    assert 'cannot list resource "trainingjobs"' in said


def test_ctrl_c_detaches_and_a_waiting_job_can_be_managed(trainyard, small, namespace):
    words = [sys.executable, "-m", "trainyard.cli", "submit", "train.py", "-n", namespace, *small, "--gpus", "99"]
    hear = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 (a background shell ignores SIGINT)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, preexec_fn=hear) as process:
        assert any("Unschedulable" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert f"trainyard logs -f job -n {namespace}" in process.stderr.read()
    assert process.returncode == 130
    assert "ask for less" in trainyard("explain", "job").out
    assert trainyard("suspend", "job", "--wait").out == "job suspended\n"
    assert trainyard("resume", "job").code == 0
    client = Client(namespace)
    with pytest.raises(TimeoutError):
        client.wait("job", timeout=0)
    statuses = client.watch("job")
    assert any(status.phase == "Pending" for status in statuses)
    client.delete("job")
    with pytest.raises(NotFound, match="has been deleted"):
        list(statuses)


def test_a_rerun_has_its_own_code_and_starts_from_the_old_jobs_files(trainyard, project, small, kept):
    (project / "train.py").write_text("import sys\nprint(*sys.argv[1:], file=open('runs', 'a'))\n")
    assert trainyard("submit", "train.py", *small, "--artifacts", "runs", "--", "first").code == 0
    assert trainyard("rerun", "job", "--name", "again", "--detach", "--", "second").code == 0
    assert trainyard("delete", "job").code == trainyard("watch", "again").code == trainyard("get", "again").code == 0
    assert (project / "again/runs").read_text() == "first\nsecond\n"


LORA = """
import peft, torch, transformers
transformers.set_seed(0)
tokenizer = transformers.AutoTokenizer.from_pretrained("base")
tokens = tokenizer("The train leaves from the yard at nine.", return_tensors="pt").input_ids[0]
base = transformers.AutoModelForCausalLM.from_pretrained("base")
model = peft.get_peft_model(base, peft.LoraConfig(task_type="CAUSAL_LM"))
arguments = transformers.TrainingArguments("out", max_steps=60, learning_rate=0.01, per_device_train_batch_size=1)
transformers.Trainer(model, arguments, train_dataset=[{"input_ids": tokens, "labels": tokens}] * 7).train()
model.save_pretrained("adapter")
"""


@pytest.mark.slow
@pytest.mark.skipif(not DISTILGPT2, reason="TRAINYARD_DISTILGPT2 names no folder with the model")
def test_lora_on_distilgpt2_from_submit_to_the_adapter_loaded_here(trainyard, project, cluster, namespace, kept):
    import peft
    import transformers

    shutil.copytree(DISTILGPT2, project / "base")
    shutil.copytree(Path(peft.__file__).parent, project / "peft")  # pods reach no package index
    (project / "train.py").write_text(LORA)
    flags = [
        "--checkpoint",
        f"s3://runs/{namespace}/lora",
        "--auto-resume",
        "--checkpoint-every",
        "10",
        "--s3-secret",
        "s3",
    ]
    assert trainyard("submit", "train.py", "--name", "job", "--cpu", "50m", "--detach", *flags).code == 0
    job = Job(cluster, namespace, "job")
    job.until(lambda status: "checkpoint" in status)
    cluster.send("DELETE", f"{job.core}/pods/{job.pod_name()}")
    status = job.succeeds()
    assert (status["attempt"], status["resumedFrom"]["step"]) == (2, status["attempts"][0]["lastStep"])

    assert trainyard("get", "job", "got").code == 0
    tuned = peft.PeftModel.from_pretrained(transformers.AutoModelForCausalLM.from_pretrained("base"), "got/adapter")
    tokenizer = transformers.AutoTokenizer.from_pretrained("base")
    said = tuned.generate(**tokenizer("The train leaves", return_tensors="pt"), max_new_tokens=5, do_sample=False)
    assert tokenizer.decode(said[0]) == "The train leaves from the yard at nine"
