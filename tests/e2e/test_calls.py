"""What only a real cluster shows of warm clusters. tests/calls has the rest, and runs on the cluster too."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from tests.cli.command import move_in, runner
from tests.e2e import faults
from tests.e2e.cluster import ROOT, kubectl
from tests.e2e.job import SMALL, Job, script
from tests.e2e.ray_jobs import on_ray
from tests.e2e.test_snapshots import APART
from tests.waiting import eventually
from trainyard.client import Client, ObjectLost, RankLost, Refused, Spec

DATA = os.environ.get("TRAINYARD_DATA")


@pytest.fixture
def project(monkeypatch, tmp_path):
    return move_in(monkeypatch, tmp_path)


def lab_in(namespace, **spec):
    return Client(namespace).cluster(Spec.model_validate({"resources": SMALL} | spec), name="lab")


def test_calls_and_reruns_outlive_an_eviction_on_an_image_that_is_not_ours(
    cluster, namespace, project, monkeypatch, capfdbinary
):
    def wait_for_the_retry():
        print("waiting") if os.environ["RANK"] == "0" and os.environ["TRAINYARD_CALL_TRY"] == "1" else None
        time.sleep(600 * (os.environ["TRAINYARD_CALL_TRY"] == "1"))
        return sys.prefix, sorted(os.listdir())

    job, trainyard = Job(cluster, namespace, "lab"), runner(monkeypatch, capfdbinary)
    with lab_in(namespace, nodes=2, image=cluster.settings["plainImage"]) as lab:
        kept = lab.create(list)
        monkeypatch.setattr(lab, "_print", lambda *_: faults.evict(job, 1))
        assert [files for _, files in lab.run_all(wait_for_the_retry, retries=1)] == [["train.py"]] * 2
        with pytest.raises(ObjectLost, match="evicted"):
            kept.copy()
        assert [line.split()[0] for line in trainyard("top", "-n", namespace, "lab").out.splitlines()] == [
            "RANK",
            "0",
            "1",
        ]
        done = trainyard("submit", "-n", namespace, "--on", "lab", "train.py", "--", "again")
        assert (done.code, done.out.count("['again']")) == (0, 2)
        assert trainyard("shell", "-n", namespace, "lab", "--rank", 1, "--", "sh", "-c", "exit 1$RANK").code == 11
    status = job.succeeds()
    assert (status["reason"], status["disruptions"], status["failures"]) == ("Closed", 1, 0)


@pytest.mark.slow
def test_a_script_runs_under_condas_python_and_a_function_only_if_the_versions_agree(
    cluster, namespace, project, monkeypatch, capfdbinary
):
    lab = lab_in(namespace, image=cluster.settings["condaImage"])
    (project / "train.py").write_text("import sys; print(*sys.version_info[:2], sys.base_prefix)")
    done = runner(monkeypatch, capfdbinary)("submit", "-n", namespace, "--on", "lab", "train.py")
    *version, prefix = done.out.split()[2:]
    assert prefix == "/opt/conda"
    if tuple(map(int, version)) == sys.version_info[:2]:
        assert lab.run(lambda: sys.base_prefix) == "/opt/conda"
    else:
        with pytest.raises(Exception, match=f"call from Python {'.'.join(version)}"):
            lab.run(print)
    lab.close()


@pytest.mark.slow
def test_only_whoever_may_exec_can_call_and_nothing_new_listens_on_tcp(cluster, namespace, apply, project, tmp_path):
    lab = lab_in(namespace)
    count = "sum(open(f'/proc/net/{name}').read().count(' 0A ') for name in ('tcp', 'tcp6'))"
    apply(**script(f"print('listeners:', {count})")).logs("listeners: ")
    assert f"listeners: {lab.run(eval, count)}\n" in Job(cluster, namespace, "job").log()
    kubectl("create", "serviceaccount", "reader", "-n", namespace)
    kubectl("create", "role", "reader", "-n", namespace, "--verb=get,list", "--resource=pods,trainingjobs")
    kubectl("create", "rolebinding", "reader", "-n", namespace, "--role=reader", f"--serviceaccount={namespace}:reader")
    config = yaml.safe_load(kubectl("config", "view", "--raw", "--flatten", "--minify"))
    config["users"][0]["user"] = {"token": kubectl("create", "token", "reader", "-n", namespace).strip()}
    (tmp_path / "config").write_text(json.dumps(config))
    with pytest.raises(Refused, match=r"no permission: .*pods/exec"):
        Client(namespace, kubeconfig=str(tmp_path / "config")).cluster(name="lab")
    lab.close()


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_call_names_a_lost_node_and_outlives_a_missing_operator(cluster, namespace, project, monkeypatch):
    def reduce_for_ever():
        import torch

        torch.distributed.init_process_group("gloo")
        print("reducing") if os.environ["RANK"] == "0" else None
        while True:
            torch.distributed.all_reduce(torch.ones(1))
            time.sleep(0.1)

    lab = lab_in(namespace, nodes=2, podTemplate=APART)
    with faults.operator_away(cluster):
        assert lab.run(abs, -1) == 1
    node = faults.node_without_operator(cluster)
    off = faults.powered_off(cluster, node)
    monkeypatch.setattr(lab, "_print", lambda *_: off.__enter__())
    try:
        with pytest.raises(RankLost, match=node) as lost:
            lab.run(reduce_for_ever)
    finally:
        off.__exit__(None, None, None)
    assert (lost.value.reason, lab.run_all(abs, -1)) == ("NodeLost", [1, 1])
    lab.close()


@pytest.mark.slow
@pytest.mark.ray
def test_rays_workers_run_the_latest_code_also_after_one_was_replaced(cluster, namespace, project, monkeypatch):
    def ask_a_worker(announce=False):
        import ray

        @ray.remote(max_retries=-1)
        def word():
            if ray.get_runtime_context().get_node_id() == announce:
                time.sleep(600)
            return __import__("layers").WORD, ray.get_runtime_context().get_node_id()

        pending = word.remote()
        print("asked") if announce else None
        return ray.get(pending)

    job, lab = Job(cluster, namespace, "lab"), lab_in(namespace, **on_ray())
    for text in ("one", "two"):
        (project / "layers.py").write_text(f"WORD = {text!r}")
        word, first_node = lab.run(ask_a_worker)
        assert word == text
    monkeypatch.setattr(lab, "_print", lambda *said: b"asked" in said[-1] and faults.evict(job, 1))
    word, node = lab.run(ask_a_worker, announce=first_node)
    assert (word, node != first_node, lab.status().attempt) == ("two", True, 1)
    lab.close()


@pytest.mark.slow
@pytest.mark.ray
def test_the_movielens_notebook(cluster, namespace, project):
    import nbclient
    import nbformat

    chance = random.Random(0)
    rows = [
        f"{user},{movie},{1 + user % 3 + movie % 2 * 2},0"
        for user in range(1, 151)
        for movie in chance.sample(range(100), 60)
    ]
    made_up = "\n".join(["userId,movieId,rating,timestamp", *rows]).encode()
    ratings = Path(DATA, "movielens/ratings.csv").read_bytes() if DATA else made_up
    cluster.s3.put_object(Bucket="datasets", Key=f"{namespace}/ratings.csv", Body=ratings)
    small = {key: value for key, value in on_ray().items() if key != "runtime"}
    changes = {"Client()": f"Client({namespace!r})", "nodes=2,": f"nodes=2, **{small},"}
    changes |= {"datasets/movielens": f"datasets/{namespace}", "runs/notebook": f"runs/{namespace}"}
    notebook = nbformat.read(ROOT / "examples/warm/movielens.ipynb", 4)
    for old, new in changes.items():
        assert old in notebook.cells[1].source
        notebook.cells[1].source = notebook.cells[1].source.replace(old, new)

    nbclient.NotebookClient(notebook, timeout=600).execute()
    shown = [out.data["text/plain"] for cell in notebook.cells for out in cell.get("outputs", ()) if "data" in out]
    (count, _, _), best = map(eval, shown)
    assert (count, len(best)) == (len(ratings.splitlines()) - 1, 5)
    assert all(4 < rating < 6.5 if DATA else movie % 2 and 3.5 < rating < 4.7 for movie, rating in best.items()), best
    assert Job(cluster, namespace, "movielens").succeeds()["progress"]["percent"] == 100


@pytest.mark.slow
def test_the_finetune_example_learns_to_tell_two_topics_apart(cluster, namespace, project):
    from tests.modernbert import tiny

    chance, topics = random.Random(0), {"first": tiny.TOPICS[0], "second": tiny.TOPICS[1]}
    rows = [{"text": " ".join(chance.choices(topics[label], k=9)), "label": label} for label in [*topics] * 80]
    (project / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    tiny.write_model(project / "tiny")
    shutil.copy(ROOT / "examples/warm/finetune.py", project)
    options = ["--data=rows.jsonl", "--model=tiny", "--learning-rate=0.003", "--epochs=3", "--memory=256Mi"]
    words = [sys.executable, "finetune.py", *options, f"--namespace={namespace}", "b1 b2 b0", "a0 a2 a2"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.stdout.endswith("second\tb1 b2 b0\nfirst\ta0 a2 a2\n"), done.stdout + done.stderr
    assert "[rank 1] epoch 3: loss" in done.stdout
    job = Job(cluster, namespace, "finetune")
    assert eventually(lambda: job.status["progress"], "its progress")["step"] == 30
