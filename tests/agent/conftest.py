import os
import signal

import pytest

from tests.agent.pod import Pod
from trainyard_agent import processes, reporting
from trainyard_agent.in_rank import status_file


@pytest.fixture
def own_status(tmp_path, monkeypatch):
    """Puts this process in a job, and gives a function that reads its status."""
    status = reporting._ProcessStatus()
    monkeypatch.setattr(reporting, "_status", status)
    monkeypatch.setenv(status_file.FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setenv("RANK", "3")
    yield lambda: status_file.read(str(tmp_path / f"{os.getpid()}.note"))
    if status._descriptor is not None:
        os.close(status._descriptor)


@pytest.fixture
def pod(tmp_path):
    with Pod(tmp_path) as pod:
        yield pod
        for pid in [*processes.descendants(of=pod.agent.pid), pod.agent.pid] if pod.agent.poll() is None else []:
            processes.send(pid, signal.SIGKILL)
        pod.agent.communicate()
        pod.tell("exit", 0)
        pod.shutdown()
