"""What an attempt's dead processes held is removed, and nothing else."""

import ctypes
import json
import os
import signal
from types import SimpleNamespace

import pytest

from trainyard_agent.in_rank import build_locks, status_file
from trainyard_agent.supervisor import leftovers
from trainyard_agent.supervisor.leftovers import OWN_MEMORY_VARIABLE, Leftovers


@pytest.fixture
def memory(tmp_path, monkeypatch):
    (folder := tmp_path / "shm").mkdir()
    monkeypatch.setattr(leftovers, "SHARED_MEMORY", str(folder))
    monkeypatch.setattr(leftovers, "_detached_segments", set)  # they are the whole machine's
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "extensions"))
    return folder


@pytest.mark.parametrize(("own", "left"), [(True, {"data set", "in use"}), (False, {"data set", "in use", "a", "b"})])
def test_new_shared_memory_goes_unless_it_is_in_use_or_not_the_pods_own(memory, tmp_path, monkeypatch, own, left):
    if own:
        monkeypatch.setenv(OWN_MEMORY_VARIABLE, "1")
    (memory / "data set").touch()
    attempt = Leftovers(str(tmp_path))
    (memory / "a").touch()
    (memory / "b" / "c").mkdir(parents=True)
    with open(memory / "in use", "w"):
        attempt.remove()
    assert set(os.listdir(memory)) == left


def test_a_system_v_segment_that_nobody_has_attached_is_found(monkeypatch):
    monkeypatch.setenv(OWN_MEMORY_VARIABLE, "1")
    segment = ctypes.CDLL(None).shmget(0, 4096, 0o1600)
    assert segment in leftovers._detached_segments()
    ctypes.CDLL(None).shmctl(segment, leftovers.IPC_RMID, None)
    assert segment not in leftovers._detached_segments()


@pytest.mark.parametrize(("on_a_volume", "left"), [(False, {"old", "held"}), (True, {"old", "held", "stale"})])
def test_a_build_lock_goes_only_if_nobody_else_can_hold_it(memory, tmp_path, monkeypatch, on_a_volume, left):
    monkeypatch.setenv("TRAINYARD_LASTING_PATHS", json.dumps([str(tmp_path) if on_a_volume else "/"]))
    attempt, root = Leftovers(str(tmp_path)), tmp_path / "extensions" / "py311_cpu"
    for name in ("old", "held", "stale"):
        (root / name).mkdir(parents=True)
        (root / name / "lock").touch()
    os.utime(root / "old" / "lock", (0, 0))
    with open(root / "held" / "lock"):
        attempt.remove()
    assert {path.parent.name for path in root.glob("*/lock")} == left


def test_a_lock_anywhere_goes_if_a_rank_took_it_and_did_not_release_it(memory, tmp_path, monkeypatch):
    class FileBaton(SimpleNamespace):
        def try_acquire(self):
            return not self.lock_file_path.exists() and not self.lock_file_path.touch()

        def release(self):
            self.lock_file_path.unlink()

    monkeypatch.setenv(status_file.FOLDER_VARIABLE, str(tmp_path))
    build_locks.record(SimpleNamespace(FileBaton=FileBaton))
    mine, released, theirs = batons = [FileBaton(lock_file_path=memory / name) for name in "abc"]
    theirs.lock_file_path.touch()
    assert [baton.try_acquire() for baton in batons] == [True, True, False]
    released.release()
    released.lock_file_path.touch()  # by another job
    Leftovers(str(tmp_path)).remove()
    assert (mine.lock_file_path.exists(), sorted(os.listdir(memory))) == (False, ["b", "c"])


def test_pythons_resource_tracker_frees_a_killed_ranks_memory_before_the_next_attempt(pod):
    program = """
        import os, signal
        from multiprocessing import shared_memory
        memory = shared_memory.SharedMemory(os.environ["NAME"], create=True, size=4096)
        print("rank", os.getpid())
        signal.pause()
    """
    name = f"trainyard-test-{os.getpid()}"
    pod.start(program=program, more={"NAME": name})
    for attempt in (1, 2):
        rank = pod.run(attempt)
        assert os.path.exists(f"/dev/shm/{name}")
        os.kill(rank, signal.SIGSTOP)
        pod.tell("stop", attempt)
        pod.reports(attempt=attempt, state="idle", failure=None)
        assert not os.path.exists(f"/dev/shm/{name}")
