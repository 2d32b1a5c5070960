"""Functions and objects on a warm cluster."""

import importlib
import os
import signal
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.e2e.test_pip import wheel_file
from tests.waiting import eventually
from trainyard.client import Busy, ObjectLost, RankLost, RemoteError, TrainyardError
from trainyard.client.calls import values

MODEL = """
from layers import factor

class Counter:
    def __init__(self, start):
        self.count = start

    def add(self, number):
        self.count += factor() * number
        return self.count
"""


def test_functions_give_their_values_output_and_exceptions(place, capfdbinary, monkeypatch):
    def fail_on(rank, error):
        if os.environ["RANK"] == rank:
            raise error  # the line that the traceback must show
        time.sleep(600)

    class Odd(Exception):
        def __init__(self, one, two):
            super().__init__(one + two)

    def raise_odd():
        raise Odd("a", "b")

    with place.lab(nodes=2, processesPerNode=2) as lab:
        variables = lab.run_all(lambda *names: [os.environ[name] for name in names], "RANK", "LOCAL_RANK", "WORLD_SIZE")
        assert variables == [["0", "0", "4"], ["1", "1", "4"], ["2", "0", "4"], ["3", "1", "4"]]
        assert lab.run(lambda x, function: x * function, 6, function=7) == 42
        large = os.urandom(5 << 20)
        assert lab.run_all(lambda data: data[::-1], large) == [large[::-1]] * 4

        capfdbinary.readouterr()
        lab.run(lambda: os.write(1, "学習".encode()) and print("warned", file=sys.stderr))
        out, err = (sorted(stream.decode().splitlines()) for stream in capfdbinary.readouterr())
        assert (out, err) == tuple([f"[rank {rank}] {text}" for rank in range(4)] for text in ("学習", "warned"))

        with pytest.raises(KeyError, match="lr") as raised:
            lab.run(fail_on, "3", KeyError("lr"))
        remote = raised.value.__cause__
        assert remote.rank == 3
        assert "the line that the traceback must show" in remote.traceback
        assert "trainyard_agent" not in str(remote)
        with pytest.raises(RemoteError, match="Odd: ab"):
            lab.run(raise_odd)
        with pytest.raises(RemoteError, match="SystemExit: 2"):
            lab.run(sys.exit, 2)
        with pytest.raises(TypeError, match="its result cannot be sent back"):
            lab.run(threading.Lock)
        with pytest.raises(TrainyardError, match="the call cannot be sent: cannot pickle"):
            lab.run(print, threading.Lock())
        with monkeypatch.context() as patch:
            patch.setattr(values, "MAX_BYTES", 1 << 20)
            with pytest.raises(TrainyardError, match="arguments are above the limit"):
                lab.run(len, large)
            with pytest.raises(ValueError, match="result is above the limit"):
                lab.run(bytes, 2 << 20)
        with monkeypatch.context() as patch:
            patch.setattr(lab._session.drivers[0], "python", "3.9.1")
            with pytest.raises(TrainyardError, match=r"has 3.9, .* call from Python 3.9, set image to one with 3"):
                lab.run(print)
        assert (lab.status().attempt, lab.status().failures) == (1, 0)
    assert (lab.status().phase, lab.status().reason) == ("Succeeded", "Closed")


def test_objects_keep_their_state_through_edits_and_say_when_they_have_died(place):
    (place.project / "model.py").write_text(MODEL)
    (place.project / "layers.py").write_text("def factor(): return 1\n")
    (place.project / "notes.txt").write_text("old")
    model, lab = importlib.import_module("model"), place.lab(nodes=2)
    counter = lab.create(model.Counter, 10)
    assert (counter.add(1), lab.run_all(counter.add, number=1), lab.run(getattr, counter, "count")) == (
        11,
        [12, 12],
        12,
    )

    place.said.clear()
    (place.project / "layers.py").write_text("def factor(): return 5\n")  # in the same second, and as long
    (place.project / "notes.txt").unlink()
    assert (counter.add(1), lab.run(os.path.exists, "notes.txt")) == (17, False)
    assert place.said == ["Sent 1 file"] * (not place.local)
    (place.project / "layers.py").write_text("def factor(: return 2\n")
    with pytest.raises(SyntaxError):
        counter.add(1)
    (place.project / "layers.py").write_text("def factor(): return 2\n")
    assert counter.add(1) == 19

    def count():
        return __import__("trainyard_agent.in_rank.calls.objects").in_rank.calls.objects.count()

    lab.create(list)
    assert lab.run(count) == 1

    def die_on_rank_1(tries):
        if os.environ["RANK"] == "1" and int(os.environ["TRAINYARD_CALL_TRY"]) <= tries:
            os.kill(os.getpid(), signal.SIGKILL)
        return os.environ["TRAINYARD_CALL_TRY"]

    with pytest.raises(RankLost, match=r"die_on_rank_1 was lost. Rank 1 \(pod .*\) was killed by SIGKILL") as lost:
        lab.run(die_on_rank_1, 1)
    assert lost.value.reason == "Killed"
    with pytest.raises(ObjectLost, match=r"this Counter has died with its ranks. Rank 1 .* Create it again"):
        counter.add(1)
    assert lab.run(die_on_rank_1, 4, retries=4) == "5"  # which is more failures than maxFailures


@pytest.mark.slow
def test_ctrl_c_cancels_a_call_and_only_a_rank_that_ignores_it_costs_the_objects(place, monkeypatch):
    def wait(stubborn):
        if stubborn:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        print("waiting")
        time.sleep(600)

    lab = place.lab()
    kept = lab.create(dict, a=1)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    place.stack.callback(signal.signal, signal.SIGINT, before)
    monkeypatch.setattr(lab, "_print", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        lab.run(wait, stubborn=False)
    assert kept.get("a") == 1
    with pytest.raises(KeyboardInterrupt):
        lab.run(wait, stubborn=True)
    with pytest.raises(ObjectLost, match="wait was cancelled, and did not end"):
        kept.get("a")
    assert (lab.run(abs, -1), lab.status().failures) == (1, 0)


def test_a_call_outlives_its_connection_and_its_client_and_an_idle_cluster_ends(place, monkeypatch):
    def wait_for(path):
        print("waiting")
        while not os.path.exists(path):
            time.sleep(0.01)
        return f"saw {path}"

    def drop_and_go_on(*_):
        for line in lab._session.drivers:
            line.close()
        assert place.trainyard("shell", place.name, "--", "touch", "first").code == 0

    def die(*_):
        raise SystemExit

    lab = place.lab(idle_seconds=5)
    monkeypatch.setattr(lab, "_print", drop_and_go_on)
    assert lab.run(wait_for, "first") == "saw first"
    monkeypatch.setattr(lab, "_print", die)
    with pytest.raises(SystemExit):
        lab.run(wait_for, "second")

    with pytest.raises(TrainyardError, match="cannot serve this spec: nodes is 1, not 2"):
        place.lab(nodes=2)
    again = place.lab()
    with pytest.raises(Busy, match="is still running wait_for"):
        again.run(print)
    assert place.until("Training").message.startswith("wait_for is running")
    assert place.trainyard("shell", place.name, "--", "touch", "second").code == 0
    assert again.result() == "saw second"
    again.detach()
    status = eventually(lambda: (status := again.status()).finished and status, "the idle cluster to end")
    assert (status.phase, status.reason) == ("Succeeded", "IdleTooLong")
    with pytest.raises(TrainyardError, match=r"has had no call for 5 s. Make it again"):
        again.run(print)


@pytest.mark.slow
def test_changed_requirements_are_installed_and_a_bad_one_costs_nothing(place):
    def require(version):
        name = wheel_file(place.project, "greeting", version, f"WORD = '{version}'")
        Path("requirements.txt").write_text(f"./{name}\n")

    def word():
        return importlib.import_module("greeting").WORD

    require("1.0")
    lab = place.lab(nodes=2, pip=["--no-index", "-r requirements.txt"])
    assert lab.run_all(word) == ["1.0"] * 2
    Path("requirements.txt").write_text("no-such-thing==1\n")
    with pytest.raises(TrainyardError, match=r"pip failed .* No matching distribution found for no-such-thing"):
        lab.run(word)
    require("2.0")
    assert lab.run_all(word) == ["2.0"] * 2
    place.said.clear()
    assert (place.lab().run(word), place.said) == ("2.0", [])
