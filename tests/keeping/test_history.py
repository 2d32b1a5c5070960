"""History from end to end, and the commands that read a store with no cluster."""

import csv
import gzip
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.keeping.jobs import keeping, kept, separate_pods

pytestmark = pytest.mark.integration
TWO_ATTEMPTS = """
    first = {1: 1, 2: 2001}[ATTEMPT]
    for step in range(first, first + 3000):
        print(f"attempt {ATTEMPT} step {step}")
        report(step=step, loss=1 / step + RANK, **{"=cmd": "@SUM(A1)"})
    print("bar 1\\rbar 2\\r", end=""), sys.stdout.buffer.write(b"\\xff " + os.environ["MY_TOKEN"].encode() + b"\\n")
    put(Path(os.environ["SIGNALS"], f"done-{ATTEMPT}-{RANK}"), "")
    until(Path(os.environ["SIGNALS"], f"done-{ATTEMPT}-{1 - RANK}").exists)
    if ATTEMPT == 1:
        die() if RANK else signal.pause()
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        separate_pods(monkeypatch)
        spec = {"nodes": 2, "restart": {"inPlace": False}, "progress": {"totalSteps": 5000}}
        env = [{"name": "MY_TOKEN", "value": "hunter2hunter2"}]
        return keeping(TWO_ATTEMPTS, tmp_path_factory.mktemp("job"), artifacts=False, env=env, **spec)


def trainyard(*words, store, code=0):
    command = [sys.executable, "-m", "trainyard.cli", *words, "--store", store]
    done = subprocess.run(command, capture_output=True, env={"KUBECONFIG": "/nowhere", "PATH": "/usr/bin"})
    assert done.returncode == code, done.stderr
    return (done.stderr if code else done.stdout).decode(errors="replace")


def store_of(result):
    return result.status.store.rsplit("/", 2)[0]


def test_it_has_every_line_that_the_pods_logged_in_their_order(finished):
    stored = list(kept(finished).logs())
    for node in (0, 1):
        printed = [line for rank, line in finished.lines if rank == node and line.startswith(b"[rank")]
        assert [line.data for line in stored if line.node_rank == node and line.rank is not None] == printed
    assert sum(b"\xff [redacted]" in line.data for line in stored) == 4


def test_output_that_a_killed_agent_or_a_lost_upload_leaves_out_is_named(finished, tmp_path):
    def notes(result):
        return [str(line) for line in kept(result).logs() if line.gap]

    assert notes(finished) == []
    program = """
        if ATTEMPT == 1:
            until(lambda: list(Path(os.environ["SIGNALS"]).parent.rglob("*.open")))
            os.kill(os.getppid(), signal.SIGKILL), signal.pause()
    """
    killed = keeping(program, tmp_path, artifacts=False, restart={"preload": []})
    [note] = notes(killed)
    assert f"The last lines of {killed.status.last_failure.pod} in attempt 1 may be missing" in note
    shutil.rmtree(Path(killed.status.store, "history/attempts/1"))
    assert notes(killed) == ["[trainyard] Lines of attempt 1 are missing: 0 of its 1 nodes reached the store"]


def test_no_credential_is_in_it(finished):
    files = [file for file in Path(finished.status.store).rglob("*") if file.is_file()]
    contents = [gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes() for file in files]
    assert any(b"MY_TOKEN" in content for content in contents)
    assert not any(b"hunter2" in content for content in contents)


def test_logs_chooses_an_attempt_a_rank_and_a_tail(finished):
    text = trainyard("logs", "job", "--attempt", "1", "--rank", "1", "--tail", "4", store=store_of(finished))
    assert text.splitlines()[:3] == ["[rank 1] attempt 1 step 3000", "[rank 1] bar 1", "[rank 1] bar 2"]


def test_metrics_has_one_row_for_each_step_and_keeps_text_from_being_a_formula(finished):
    rows = list(csv.DictReader(io.StringIO(trainyard("metrics", "job", "-o", "csv", store=store_of(finished)))))
    assert [(int(row["step"]), int(row["attempt"])) for row in rows] == [(n, 1 + (n > 2000)) for n in range(1, 5001)]
    assert [float(row["loss"]) for row in rows] == [1 / step for step in range(1, 5001)]
    assert rows[0]["'=cmd"] == "'@SUM(A1)"
    first = json.loads(trainyard("metrics", "job", "-o", "json", store=store_of(finished)))[0]
    assert first["metrics"] == {"loss": 1.0, "=cmd": "@SUM(A1)"}


def test_the_status_lists_the_attempts_and_its_end_is_recorded(finished):
    attempts = [(a.number, a.nodes, a.first_step, a.last_step, a.reason) for a in finished.status.attempts]
    assert attempts == [(1, 2, 1, 3000, "Killed"), (2, 2, 2001, 5000, "Completed")]
    assert kept(finished).job.status == finished.status.but(group=None, conditions=[])


def test_a_forgotten_job_is_listed_explained_and_watched(finished):
    store = store_of(finished)
    assert trainyard("list", store=store).splitlines()[1].split()[:6] == [
        "default",
        "job",
        "Succeeded",
        "Completed",
        "0/2",
        "5000/5000",
    ]
    assert "was killed by SIGKILL" in trainyard("explain", "job", store=store)
    assert "job succeeded" in trainyard("watch", "job", store=store)
    assert "holds no job other" in trainyard("logs", "other", store=store, code=2)
    assert "--artifacts" in trainyard("get", "job", store=store, code=2)


def test_tensorboard_reads_the_reported_metrics(finished, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    trainyard("tensorboard", "job", "--to", str(tmp_path), store=store_of(finished))
    points = EventAccumulator(str(tmp_path / "job/reported")).Reload().Scalars("loss")
    assert (len(points), points[3].step, points[3].value) == (5000, 4, 0.25)


def test_every_step_that_a_log_pattern_finds_is_kept(tmp_path):
    program = "print(*(f'iter {n}: loss {n}.5' for n in range(1, 501)), sep='\\n')"
    pattern = {"logPattern": r"iter (?P<step>\d+): loss (?P<loss>\S+)"}
    rows = kept(keeping(program, tmp_path, artifacts=False, progress=pattern)).metrics()
    assert [(row.step, row.values) for row in rows] == [(n, {"loss": n + 0.5}) for n in range(1, 501)]


def test_a_local_job_goes_back_in_its_own_folder_and_a_rerun_goes_on_from_it(tmp_path):
    (tmp_path / "train.py").write_text(
        "import pathlib, sys; out = pathlib.Path('out'); out.mkdir(exist_ok=True)\n"
        "with (out / 'runs').open('a') as file: print(*sys.argv[1:], file=file)"
    )
    resume = ["--resume-if", "out/runs", "--resume-arg=--again"]
    trainyard("submit", "train.py", "--local", "--name", "first", "--artifacts", "out", *resume, store="kept")
    (tmp_path / "out/runs").write_text("the user's own")
    trainyard("rerun", "first", "--local", "--name", "second", "--env", "A=1", store="kept")
    trainyard("get", "second", "got", "--all-newer", store="kept")
    assert (tmp_path / "got/out/runs").read_text() == "\n--again\n"
    assert (tmp_path / "got/trainyard-newer/attempt-0/node-0/out/runs").read_text() == "the user's own"
    assert [row.split()[-4] for row in trainyard("list", "-o", "wide", store="kept").splitlines()[2:]] == ["A=1"]
