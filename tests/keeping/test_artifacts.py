"""Artifacts from end to end, with the real controller, agents and uploaders."""

import pytest

from tests.keeping.jobs import fetched, keeping, kept, separate_pods

pytestmark = pytest.mark.integration
RESUME = {"resume": {"when": "out/ckpt.pt", "args": ["--resume"]}}


@pytest.fixture(autouse=True)
def _pods(monkeypatch):
    separate_pods(monkeypatch)


def data_bytes(tmp_path):
    return sum(file.stat().st_size for file in tmp_path.glob("store/*/*/artifacts/data/*/*"))


def test_a_job_succeeds_only_with_its_last_files_stored(tmp_path):
    program = """
        put("out/model.bin", b"\\0" * 3_000_000), put(f"out/rank {RANK}/é.txt", "mine"), put("out/empty", "")
        os.symlink("model.bin", "out/latest"), os.symlink("/etc/passwd", "out/secret"), put("elsewhere", "no")
    """
    result = keeping(program, tmp_path, nodes=2)
    assert (result.status.phase, result.status.artifacts.files, result.warnings) == ("Succeeded", 6, {})
    model, got = bytes(3_000_000), tmp_path / "got"
    mine = {f"out/rank {rank}/é.txt": b"mine" for rank in (0, 1)}
    assert fetched(result, got) == {"out/model.bin": model, "out/latest": model, "out/empty": b"", **mine}
    assert data_bytes(tmp_path) == len(model) + 8


@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.parametrize(
    "torn",
    [
        "file = open('out/ckpt.pt', 'wb'); file.write(b'\\0half'); file.flush(); time.sleep(2.5)",
        "put('out/step-2/a', 'new'); os.mkdir('out/step-2/b'); os.unlink('out/step-1/a')",
    ],
    ids=["in a slow save", "between two files"],
)
def test_a_kill_leaves_the_next_attempt_the_last_whole_set(tmp_path, torn, in_place):
    program = f"""
        if ATTEMPT == 1:
            put("out/ckpt.pt", "whole"), put("out/step-1/a", "old"), stored()
            {torn}
            die()
        print(sys.argv[1:], tree())
    """
    result = keeping(program, tmp_path, artifacts=RESUME, restart={"inPlace": in_place})
    assert "['--resume'] {'out/ckpt.pt': b'whole', 'out/step-1': None, 'out/step-1/a': b'old'}" in result.log
    assert fetched(result, tmp_path / "got") == {"out/ckpt.pt": b"whole", "out/step-1/a": b"old"}
    newer = fetched(result, tmp_path / "all", all_newer=True).items()
    assert {path.partition("node-0/")[2]: data for path, data in newer if "attempt-1" in path} in (
        {"out/ckpt.pt": b"\0half"},
        {"out/step-2/a": b"new"},
    )


@pytest.mark.parametrize(
    ("half", "pause"),
    [
        ('{"a": 1, ', "time.sleep(4)"),
        ('{\n"a": 1,\n', "os.system('kill -STOP $PPID; sleep 4; kill -CONT $PPID')"),
        ("", "os.system('kill -STOP $PPID; sleep 4; kill -CONT $PPID')"),
    ],
    ids=["text without lines", "lines of a frozen writer", "nothing yet from a frozen writer"],
)
def test_half_a_file_is_not_taken_for_a_log(tmp_path, half, pause):
    program = f"""
        if ATTEMPT == 1:
            put("out/state.json", "whole"), stored()
            with open("out/state.json", "w") as file:
                file.write({half!r}), file.flush()
                {pause}
                die()
        print(tree())
    """
    assert "{'out/state.json': b'whole'}" in keeping(program, tmp_path).log


def test_no_set_commits_while_one_node_writes_and_every_node_gets_all_of_the_last(tmp_path):
    program = """
        if ATTEMPT == 1:
            put(f"out/shard-{RANK}", "1"), stored(), put(f"out/shard-{RANK}", "2")
            for turn in range(20 * RANK):
                put("out/shard-1", f"\\0{turn}"), time.sleep(0.2)
            die() if RANK else signal.pause()
        print(tree())
    """
    result = keeping(program, tmp_path, nodes=2)
    assert result.log.count("{'out/shard-0': b'1', 'out/shard-1': b'1'}") == 2


def test_a_deletion_reaches_the_set_and_the_lowest_node_wins_a_dispute(tmp_path):
    program = """
        if ATTEMPT == 1:
            put("out/gone", "x"), put("out/stays", "x"), stored(), die()
        put("out/both", str(RANK))
        RANK and os.unlink("out/gone")
    """
    result = keeping(program, tmp_path, nodes=2)
    assert fetched(result, tmp_path / "got") == {"out/both": b"0", "out/stays": b"x"}
    assert result.warnings["ArtifactsDiffer"].endswith("out/both")


def test_a_growing_log_holds_up_no_set_and_an_unchanged_file_goes_up_once(tmp_path):
    program = """
        import threading
        def log():
            while True:
                with open("out/train.log", "a") as file:
                    print("a line", file=file)
                time.sleep(0.1)
        put("out/big", b"\\0" * 2_000_000)
        threading.Thread(target=log, daemon=True).start()
        stored()
        data = Path(os.environ["SIGNALS"]).parent.glob("store/*/*/artifacts/data/*/*")
        [object] = (file for file in data if file.stat().st_size > 1e6)
        put("out/big", b"\\0" * 2_000_000), put("out/name", object.name), stored(2)
    """
    result = keeping(program, tmp_path)
    files = fetched(result, tmp_path / "got")
    assert set(files["out/train.log"].splitlines()) == {b"a line"}
    large = [file.name for file in tmp_path.glob("store/*/*/artifacts/data/*/*") if file.stat().st_size > 1e6]
    assert large == [files["out/name"].decode()]


def test_a_failed_jobs_files_are_stored_before_it_ends(tmp_path):
    at_the_end = []

    def on_status(status):
        at_the_end.extend(tmp_path.glob("store/*/*/artifacts/newer/1/0.json") if status.finished else [])

    result = keeping("put('out/dump', 'why'); sys.exit(3)", tmp_path, on_status=on_status, restart={"maxFailures": 0})
    assert (result.status.reason, bool(at_the_end)) == ("ExitCode", True)
    assert fetched(result, tmp_path / "got") == {"trainyard-newer/attempt-1/node-0/out/dump": b"why"}


@pytest.mark.parametrize(("handler", "expected"), [("sys.exit(143)", b"saved"), ("die()", b"first")])
def test_what_is_saved_at_a_graceful_stop_counts_only_after_a_clean_exit(tmp_path, handler, expected):
    program = f"""
        signal.signal(signal.SIGTERM, lambda *_: (put("out/ckpt.pt", "saved"), {handler}))
        if ATTEMPT == 1:
            put("out/ckpt.pt", "first"), stored(), os.kill(os.getppid(), signal.SIGTERM), time.sleep(60)
    """
    result = keeping(program, tmp_path)
    assert (result.status.attempt, fetched(result, tmp_path / "got")) == (2, {"out/ckpt.pt": expected})


def test_a_pod_that_is_lost_after_its_program_has_finished_costs_an_attempt_and_no_file(tmp_path):
    program = """
        put(f"out/{RANK}", str(ATTEMPT))
        signals = Path(os.environ["SIGNALS"])
        if ATTEMPT == 1 and RANK == 1:
            put(signals / "pids", f"{os.getpid()} {os.getppid()}")
        elif ATTEMPT == 1:
            until(lambda: (signals / "pids").exists() and (signals / "pids").read_text())
            rank, agent = map(int, (signals / "pids").read_text().split())
            until(lambda: not os.path.exists(f"/proc/{rank}"))
            time.sleep(0.3), os.kill(agent, signal.SIGKILL)
    """
    result = keeping(program, tmp_path, nodes=2, artifacts={"quietSeconds": 60})
    assert fetched(result, tmp_path / "got") == {"out/0": b"2", "out/1": b"2"}


def test_a_store_that_stays_broken_is_shown_and_then_fails_the_job(tmp_path):
    (tmp_path / "file").touch()
    result = keeping("put('out/a', 'a')", tmp_path, store=str(tmp_path / "file/store"), artifacts={"waitSeconds": 3})
    waiting = [status for status in result.statuses if status.reason == "StoringArtifacts"][-1]
    assert "kubectl cp" in waiting.message
    assert "Not a directory" in waiting.not_kept
    assert (result.status.phase, result.status.reason) == ("Failed", "ArtifactsNotStored")
    assert result.warnings.keys() >= {"ArtifactsNotKept", "HistoryNotKept"}


def test_a_store_that_comes_back_gets_everything(tmp_path):
    (obstacle := tmp_path / "store").touch()

    def mend(status):
        if "kubectl cp" in status.message and obstacle.is_file():
            obstacle.unlink()

    result = keeping("print('early'); put('out/a', 'a')", tmp_path, on_status=mend)
    assert (result.status.phase, fetched(result, tmp_path / "got")) == ("Succeeded", {"out/a": b"a"})
    assert "[rank 0] early" in map(str, kept(result).logs())


def test_a_job_starts_from_anothers_artifacts_and_stores_its_own_copy(tmp_path):
    keeping("put('out/ckpt.pt', 'old'); put('out/notes', 'n')", tmp_path)
    program = "print(sys.argv[1:], tree()); RANK or put('out/ckpt.pt', 'new')"
    result = keeping(program, tmp_path, nodes=2, artifacts=RESUME | {"from": "job"})
    assert result.log.count("['--resume'] {'out/ckpt.pt': b'old', 'out/notes': b'n'}") == 2
    assert fetched(result, tmp_path / "got") == {"out/ckpt.pt": b"new", "out/notes": b"n"}


def test_a_missing_origin_fails_the_job_before_it_starts(tmp_path):
    result = keeping("print('started')", tmp_path, artifacts={"from": "nobody"})
    assert (result.status.reason, "started" in result.log) == ("ArtifactsNotRestored", False)
    assert "holds no job nobody" in result.status.message


def test_going_back_leaves_a_users_volume_alone(tmp_path, scratch):
    program = f"""
        if ATTEMPT == 1:
            RANK or put("{scratch}/volume/a", "first")
            stored()
            RANK or (put("{scratch}/volume/a", "second"), put("{scratch}/volume/b", "new"), die())
            signal.pause()
    """
    result = keeping(program, tmp_path, nodes=2, artifacts={"paths": [f"{scratch}/volume"]})
    assert {file.name: file.read_text() for file in (scratch / "volume").iterdir()} == {"a": "second", "b": "new"}
    assert sorted(fetched(result, tmp_path / "got").values()) == [b"new", b"second"]


def test_a_program_can_name_its_artifacts_while_it_runs(tmp_path):
    program = """
        if ATTEMPT == 1:
            keep("runs/1"), keep("."), put("runs/1/a", "a"), stored(), os.kill(os.getppid(), signal.SIGKILL)
        print(tree("runs"))
    """
    result = keeping(program, tmp_path, artifacts=False)
    assert "{'runs/1': None, 'runs/1/a': b'a'}" in result.log
    assert fetched(result, tmp_path / "got") == {"runs/1/a": b"a"}


def test_a_file_that_was_written_before_its_path_was_named_does_not_outlast_the_attempt(tmp_path):
    program = """
        if ATTEMPT == 1:
            put("out/half", "h"), keep("out"), report(step=1), until(Path(os.environ["SIGNALS"], "named").exists), die()
        print(tree())
    """

    def tell(status):
        if status.group.round:
            (tmp_path / "signals/named").touch()

    assert "[rank 0] {}" in keeping(program, tmp_path, artifacts=False, on_status=tell).log
