"""trainyard submit --on and --replace."""

import signal

import pytest

SAVING = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: (print("saved"), sys.exit(143)))
print("training in", os.getpid())
time.sleep(600)
"""


def read_until(process, words):
    seen = ""
    while words not in seen:
        seen += (line := process.stdout.readline())
        assert line, seen
    return seen


def test_each_submit_runs_the_folder_as_it_is_on_the_same_pods(place):
    def submit(*words):
        return place.trainyard("submit", "--on", place.name, *words)

    (place.project / "layers.py").write_text("WORD = 'one'")
    (place.project / "train.py").write_text(
        "import os, sys, layers\nprint(layers.WORD, os.environ['WORLD_SIZE'], os.environ.get('A'), sys.argv[1:])"
    )
    done = submit("train.py", "--nodes", 2, *place.size, "-e", "A=$(B)", "--", "$(HOME)")
    assert (done.code, sorted(done.out.splitlines())) == (0, [f"[rank {r}] one 2 $(B) ['$(HOME)']" for r in (0, 1)])

    (place.project / "layers.py").write_text("WORD = typo1")
    done = submit("train.py")
    assert (done.code, done.out.count("Traceback"), "Exception: Rank " in done.err) == (1, 1, True)
    assert "NameError: name 'typo1' is not defined" in done.err

    assert place.lab().run(abs, -1) == 1
    (place.project / "layers.py").write_text("WORD = 'two'")
    done = submit("-m", "train")
    assert (done.code, done.out.count("two 2 None []"), "Sent 1 file\n" in done.err) == (0, 2, not place.local)
    done = submit("--command", "--", "sh", "-c", "echo $NODE_RANK of $NNODES")
    assert sorted(done.out.splitlines()) == ["[node 0] 0 of 2", "[node 1] 1 of 2"]
    assert "cannot serve this spec: gpusPerNode is unset, not 1" in submit("train.py", "--gpus", 1).complaint

    (place.project / "train.py").write_text(SAVING)
    running = place.start("submit", "--on", place.name, "train.py")
    read_until(running, "training in"), read_until(running, "training in")
    assert "is still running train.py" in submit("train.py").complaint
    running.send_signal(signal.SIGINT)
    assert (running.stdout.read().count("saved"), running.wait()) == (2, 130)
    assert place.lab().status().failures == 1


@pytest.mark.slow
def test_replace_lets_the_old_job_save_first_and_leaves_it_alone_if_the_new_one_is_invalid(place):
    (place.project / "old.py").write_text(SAVING)
    old = place.start("submit", "old.py", "--name", place.name, *place.size)
    read_until(old, "training in")
    new = ["train.py", "--name", place.name, "--replace", *place.size]
    assert place.trainyard("submit", *new, "--nodes", 1, "--min-nodes", 2).code == 2
    assert place.status().phase == "Running"
    done = place.trainyard("submit", *new, "--", "new")
    assert (done.code, done.out) == (0, "[rank 0] ['new']\n")
    read_until(old, "saved")
