import subprocess
import sys
import textwrap
import uuid

import pytest

from tests.network import closed_network
from tests.submitter.endpoint import ray_endpoint
from tests.waiting import eventually
from trainyard_agent.in_rank import status_file
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.progress.summary import Progress
from trainyard_agent.supervisor.faults import diagnosis


class Submitter:
    """One process, started and judged as the agent does it."""

    def __init__(self, words, environment, folder):
        self.folder, self._log = folder, folder.parent / f"{uuid.uuid4()}.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(words, env=environment, stderr=log)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def status(self):
        return status_file.read(str(self.folder / f"{self.process.pid}.note")) or {}

    def wait_for(self, condition):
        eventually(lambda: condition() or self.process.poll() is not None, "the submitter", 120)
        assert condition(), self.log

    def wait_for_line(self, line):
        self.wait_for(lambda: line in self.log.splitlines())

    def ends_with(self, code):
        assert self.process.wait(200) == code, self.log
        return self

    def failure(self):
        code = self.process.wait(200)
        assert code, self.log
        progress = Progress(str(self.folder), Redactor({}))
        progress.refresh()
        named = progress.failure_named_by(self.process.pid, diagnosis.last_words(self.log))
        return diagnosis.diagnose(code, self.log, False, named, "raisedAt" in self.status)


class Job:
    def __init__(self, endpoint, folder):
        self.endpoint, self.folder, self.uid = endpoint, folder, str(uuid.uuid4())
        self.code, self.secret, self.submitters = folder / "code", folder / "secret", []
        self.code.mkdir()
        self.secret.mkdir()
        self.set_secret(username=endpoint.username, password=endpoint.password)

    def set_secret(self, ca=True, **keys):
        keys |= {"ca.crt": self.endpoint.ca} if ca else {}
        for path in self.secret.iterdir():
            if path.name not in keys:
                path.unlink()
        for key, value in keys.items():
            (self.secret / key).write_text(value + "\n")

    def status_folder(self, attempt=1):
        folder = self.folder / f"status-{attempt}"
        folder.mkdir(exist_ok=True)
        return folder

    def start(self, *program, address="", options=(), attempt=1, **variables):
        """An `address` that is only a path is taken under the endpoint's."""
        address = address if "://" in address else self.endpoint.address + address
        words = [*self.endpoint.prefix, sys.executable, "-u", "-m", "trainyard_agent.in_rank.run_program", "module"]
        words += ["trainyard_submitter", "--address", address, "--credentials", self.secret, "--code", self.code]
        environment = {
            "PATH": "/usr/bin:/bin",
            "TRAINYARD_JOB": "test",
            "TRAINYARD_JOB_UID": self.uid,
            "TRAINYARD_ATTEMPT": str(attempt),
            "TRAINYARD_NOTES": str(self.status_folder(attempt)),
        }
        words += [*options, "--", *(program or ("command", "true"))]
        self.submitters.append(Submitter(words, environment | variables, self.status_folder(attempt)))
        return self.submitters[-1]

    def start_script(self, text, *arguments, **keywords):
        (self.code / "main.py").write_text(textwrap.dedent(text))
        return self.start("script", "main.py", *arguments, **keywords)

    def remote(self):
        return sorted(
            (j for j in self.endpoint.jobs() if self.uid in j["submission_id"]), key=lambda j: j["start_time"]
        )

    def statuses(self):
        return [job["status"] for job in self.remote()]


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with closed_network() as prefix, ray_endpoint(prefix, "127.0.0.1", tmp_path_factory.mktemp("ray")) as endpoint:
        yield endpoint


@pytest.fixture
def job(endpoint, tmp_path):
    job = Job(endpoint, tmp_path)
    yield job
    for submitter in job.submitters:
        submitter.process.kill()
        submitter.process.wait()
        assert endpoint.password not in submitter.log
        assert endpoint.token not in submitter.log
