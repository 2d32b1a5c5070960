"""A submission that is cut short at any of its requests leaves nothing."""

import itertools
import signal
import socket
import threading

import pytest
from botocore.httpsession import URLLib3Session

from tests.client.api_server import JOBS
from tests.client.test_connection import kubeconfig
from trainyard.client import Client, Refused, Spec, Unreachable
from trainyard.client.submitting import creation

RAISED = {signal.SIGINT: KeyboardInterrupt, signal.SIGTERM: SystemExit}
SPEC = Spec(script="a.py")


@pytest.fixture(autouse=True)
def usual_signals(monkeypatch):
    """A background shell ignores SIGINT."""
    monkeypatch.setattr(creation, "PAUSE_SECONDS", 0.005)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


@pytest.fixture
def submit(api, tmp_path, monkeypatch):
    """Submits a job with a ConfigMap and a Secret, where a deleted job's Secret is still in the way."""
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    (tmp_path / "small").mkdir()
    (tmp_path / "small/a.py").touch()
    old = {"metadata": {"name": "job-huggingface", "uid": "old", "labels": {"trainyard.dev/job": "job"}}}

    def submit(**more):
        api.objects = {path: body for path, body in api.objects.items() if body["metadata"]["name"] in api.made()}
        api.objects["/api/v1/namespaces/lab/secrets/job-huggingface"] = old
        return api.client().submit(SPEC, name="job", folder=tmp_path / "small", sync_secrets=["huggingface"], **more)

    return submit


def send(number):
    signal.pthread_kill(threading.main_thread().ident, number)


def interrupt(api, position, number, stored):
    """Sends the signal in the middle of one request, which is never answered, and again during each later one."""
    count, undoing, handled = itertools.count(), threading.Event(), threading.Event()

    def around(act):
        at = next(count)
        if at == position:
            if stored == "before":
                act()
            send(number)
            while not undoing.wait(0.05):  # Python overlooks a signal that comes just as it begins to wait
                send(number)
            if stored == "after":
                act()
            return handled.set()
        answer = act()
        if at > position:
            send(number)
            undoing.set()
            handled.wait(10)
        return answer

    api.around = around


@pytest.mark.parametrize("stored", ["before", "after", pytest.param("never", marks=pytest.mark.slow)])
@pytest.mark.parametrize("number", RAISED)
def test_a_signal_at_any_request_leaves_nothing(api, submit, monkeypatch, number, stored):
    monkeypatch.setattr(creation, "UNDO_SECONDS", 0.5 if stored == "never" else 10)
    for position in range(6):
        interrupt(api, position, number, stored)
        with pytest.raises(RAISED[number]) as ended:
            submit()
        assert api.made() == [], position
        assert number == signal.SIGINT or ended.value.code == 143
    interrupt(api, 6, number, stored)
    submit()
    assert len(api.made()) == 3


@pytest.mark.parametrize("position", range(6))
def test_a_lost_answer_leaves_nothing(api, submit, position):
    count = itertools.count()
    api.around = lambda act: [act(), None][next(count) == position]
    with pytest.raises(Unreachable):
        submit()
    assert api.made() == []


@pytest.mark.slow
def test_a_signal_at_any_request_leaves_no_archive(api, code, bucket, minio, monkeypatch):
    s3_send, interrupted = URLLib3Session.send, 0

    def around(act):
        answer = act()
        if next(count) == position:
            send(signal.SIGTERM)
        return answer

    api.around = around
    monkeypatch.setattr(URLLib3Session, "send", lambda *given: around(lambda: s3_send(*given)))
    for position in itertools.count():  # noqa: B007
        count = itertools.count()
        try:
            api.client().submit(SPEC, folder=code, code_store=f"s3://{bucket}")
            break
        except SystemExit:
            interrupted, count = interrupted + 1, itertools.repeat(None)
            assert (api.made(), minio.s3.list_objects_v2(Bucket=bucket)["KeyCount"]) == ([], 0)
    assert interrupted >= 7


def test_another_s_job_of_that_name_is_spared(api, submit):
    uid = submit().uid
    interrupt(api, 0, signal.SIGINT, "before")
    with pytest.raises(KeyboardInterrupt):
        submit()
    api.around = lambda act: act()
    assert api.client().get("job").uid == uid


def test_an_undo_that_fails_says_what_is_left(api, submit):
    api.forbidden = {("POST", "/api/v1/namespaces/lab/secrets"), ("DELETE", f"{JOBS}/namespaces/lab/trainingjobs/job")}
    said = []
    with pytest.raises(Refused):
        submit(say=said.append)
    assert said[-1].endswith("Remove it: trainyard delete job -n lab")


def test_nothing_is_undone_where_no_connection_was_made(tmp_path):
    said = []
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(Unreachable, match="Connection refused"):
            Client(kubeconfig=kubeconfig(tmp_path, deaf.getsockname()[1])).submit(SPEC, say=said.append)
    assert said == []


def test_another_thread_can_submit(api, submit):
    (thread := threading.Thread(target=submit)).start()
    thread.join()
    assert len(api.made()) == 3
