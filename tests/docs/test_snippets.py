"""Each block of Python in the docs runs, given the files and names that its page assumes."""

import re
import subprocess
import sys

import pytest

from tests.docs.pages import ROOT, blocks, snippet
from tests.local.jobs import script


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def execute(text, **names):
    exec(text, names)
    return names


def python(*words):
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_each_has_a_test():
    tests = "".join(
        (ROOT / f"tests/{name}.py").read_text()
        for name in ("docs/test_snippets", "e2e/test_examples", "e2e/test_guide")
    )
    assert sorted(block.page.stem for block in blocks("python")) == sorted(re.findall(r'snippet\("(.+?)"\)', tests))


def test_own_code_reports_without_harm_outside_a_job():
    assert execute(snippet("own-code"), step=1, total=2, loss=0.5, speed=100)["report"]


def test_size():
    import torch

    model, inputs = torch.nn.Linear(2, 1), torch.randn(600, 2)
    given = {"inputs": inputs, "targets": inputs.sum(1, keepdim=True), "mean_loss": torch.nn.functional.mse_loss}
    names = execute(snippet("size"), model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.3), **given)
    assert (names["step"].number, float(names["loss"].detach()) < 0.01) == (9, True)


def test_local(capsys):
    assert execute(snippet("local"), manifest=script("print('hello')"))["status"].phase == "Succeeded"
    assert "hello" in capsys.readouterr().out


def test_warm_clusters(capsys):
    execute(snippet("warm-clusters").replace('name="lab"', 'name="lab-of-the-docs", local=True'))
    assert capsys.readouterr().out == "[0, 10]\nhello\n"


def test_storage(bucket, capsys):
    execute(snippet("storage").replace("s3://runs", f"s3://{bucket}"))
    assert capsys.readouterr().out == "['notes.txt'] b'try'\n"


def test_click_data():
    from trainyard_trainers.clicks import generate

    generate.main(["--output=clicks", "--rows=2048", "--slot-sizes=9,5,70"])
    assert tuple(execute(snippet("click-data"))["dense"].shape) == (512, 13)


@pytest.mark.slow
def test_checkpoints(monkeypatch, tmp_path):
    monkeypatch.setenv("TRAINYARD_CHECKPOINT_URI", str(tmp_path / "run"))
    before = (
        "import sys, torch\n"
        "model, steps, train_one_step = torch.nn.Linear(2, 1), int(sys.argv[1]), lambda step: print('at', step)\n"
        "optimizer = torch.optim.SGD(model.parameters())\n"
        "scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)\n"
    )
    program = before + snippet("checkpoints")
    assert [re.findall(r"(?m)^at (\d)", python("-c", program, steps)) for steps in (2, 3)] == [["0", "1"], ["2"]]


@pytest.mark.slow
def test_mnist():
    python("-m", "trainyard_trainers.mnist", "--data", ROOT / "tests/data/mnist", "--epochs=3", "--output=.")
    assert not execute(snippet("mnist"))["network"].training


@pytest.mark.slow
def test_modernbert():
    from tests.modernbert import tiny

    given = ["--model", tiny.write_model("tiny").resolve(), "--data", tiny.write_data("data")]
    python("-m", "trainyard_trainers.modernbert", *given, "--max-steps=1", "--precision=fp32", "--output=run")
    *before, last = snippet("modernbert").splitlines()
    assert eval(last, execute("\n".join(before)))[0]["token_str"] in tiny.tokenizer().get_vocab()


@pytest.mark.slow
def test_averaging(drive, tmp_path):
    assert drive("averaging", {"workers": 2, "output": tmp_path})[0] == 0
    assert list(execute(snippet("averaging"))["network"].parameters())


@pytest.mark.slow
def test_movielens(drive, tmp_path):
    from tests.movielens.files import made_up, write_csv

    data = write_csv(tmp_path / "ratings.csv", made_up(2000))
    assert drive("movielens", {"data": data, "workers": 1, "epochs": 1, "output": tmp_path})[0] == 0
    *before, last = snippet("movielens").replace("s3://runs/movielens", str(tmp_path)).splitlines()
    assert eval(last, execute("\n".join(before))).shape == (3,)
