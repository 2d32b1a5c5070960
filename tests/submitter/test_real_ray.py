"""The submitter against real Ray behind nginx."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
import zipfile

import pytest

from tests.waiting import eventually
from trainyard_agent.in_rank import status_lines

AWKWARD = ["two words", "it's", '"quoted"', "$HOME", "${HOME}", "${UNSET}", "`id`", "a\nb", "", "*", "--", "é;&"]
GATED = """
    import os, sys, time
    from trainyard_agent import report
    for step, gate in enumerate(sys.argv[1:], start=1):
        print("before", step)
        report(step=step, checkpoint=f"s3://runs/{step}")
        while not os.path.exists(gate):
            time.sleep(0.05)
    print("done", end="")
"""
TUNNEL = """
import asyncio, sys
async def copy(source, target):
    while data := await source.read(65536):
        target.write(data)
    target.close()
async def serve(reader, writer):
    print((await reader.readuntil(b"\\r\\n\\r\\n")).decode(), flush=True)
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(sys.argv[2]))
    writer.write(b"HTTP/1.1 200 OK\\r\\n\\r\\n")
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)
async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1]))
    print("ready", flush=True)
    await server.serve_forever()
asyncio.run(main())
"""


def own_lines(submitter):
    return [line for line in submitter.log.splitlines() if line.startswith(("before", "done"))]


def test_a_script_gets_its_words_and_variables_as_typed_and_reports(job):
    script = """
        import json, os, subprocess, sys
        import ray, trainyard_agent
        from trainyard_agent import report, report_resumed, warn

        def seen():
            import trainyard_agent, importlib.util
            assert "py_modules_files" in importlib.util.find_spec("trainyard_checkpoint").origin
            assert not importlib.util.find_spec("trainyard")
            return [os.environ.get(name) for name in ("AWKWARD", "PRIVATE", "TRAINYARD_RESUME_FROM", "OWN")]

        @ray.remote
        def work():
            for step in range(3, 500):
                report(step=step, loss=1 / step)
            return seen()

        report_resumed("s3://runs/2", 2)
        ray.init(runtime_env={"env_vars": {"OWN": "own", "NAME": "again"}})
        print("seen", json.dumps([sys.argv[1:], seen(), ray.get(work.remote())]))
        subprocess.run("./tool.sh", check=True)
        warn("Slow", "the disk is slow")
        report(output="s3://runs/model")
        report(accuracy=0.5)
    """
    (job.code / "tool.sh").write_text("#!/bin/sh\necho tool ran\n")
    (job.code / "tool.sh").chmod(0o755)
    awkward = " ".join(AWKWARD) + " $$ $(NAME) $"
    variables = {"TRAINYARD_REMOTE_AWKWARD": awkward, "TRAINYARD_REMOTE_NAME": "a b", "PRIVATE": "private"}
    submitter = job.start_script(
        script, *AWKWARD, "$(NAME)", "$(PRIVATE)", address="/", TRAINYARD_RESUME_FROM="s3://runs/2", **variables
    ).ends_with(0)

    words, driver, worker = json.loads(submitter.log.partition("\nseen ")[2].partition("\n")[0])
    assert words == [*AWKWARD, "a b", "$(PRIVATE)"]
    assert driver[:3] == [awkward, None, "s3://runs/2"]
    assert worker == [awkward, None, "s3://runs/2", "own"]
    assert "\ntool ran\n" in submitter.log
    assert status_lines.START not in submitter.log
    status = submitter.status
    assert (status["step"], status["output"], status["resumed"]["step"]) == (499, "s3://runs/model", 2)
    assert status["metrics"] == {"loss": "0.00200401", "accuracy": "0.5"}
    assert status["warnings"] == {"Slow": "the disk is slow"}
    assert (job.status_folder() / "started").exists()
    assert job.endpoint.password not in json.dumps(job.remote())


def test_a_wrong_password_an_unknown_certificate_and_a_dead_address_are_three_causes(job):
    endpoint, dead = job.endpoint, f"https://127.0.0.1:{job.endpoint.unused_port}"
    began, unreachable = time.monotonic(), job.start(address=dead).failure()
    assert time.monotonic() - began >= 5
    job.set_secret(username=endpoint.username, password="not the password")
    unauthorized = job.start().failure()
    job.set_secret(ca=False, username=endpoint.username, password=endpoint.password)
    untrusted = job.start().failure()

    for failure, reason, fatal, words in [
        (unreachable, "RayUnreachable", False, [dead, "Connection refused"]),
        (unauthorized, "RayUnauthorized", True, [endpoint.address, "401", "ray.secretName"]),
        (untrusted, "RayCertificateUntrusted", True, [endpoint.address, "ca.crt"]),
    ]:
        assert (failure["reason"], failure["fatal"]) == (reason, fatal)
        assert all(word in failure["message"] for word in words), failure
    assert job.remote() == []


@pytest.mark.parametrize(
    ("address", "reason", "words"),
    [
        ("/page", "RayEndpointInvalid", "is no Ray Jobs API"),
        ("/moved", "RayEndpointInvalid", "/elsewhere, which is not followed"),
        ("/small", "RayEndpointInvalid", "client_max_body_size"),
        ("{dashboard}", "RayCredentialsInvalid", "unencrypted"),
        pytest.param("/wrong/prefix", "RayEndpointInvalid", "HTTP 404", marks=pytest.mark.slow),
        pytest.param("{without_tls}", "RayEndpointInvalid", "TLS handshake", marks=pytest.mark.slow),
        pytest.param("{by_name}", "RayCertificateUntrusted", "a name from the certificate", marks=pytest.mark.slow),
    ],
)
def test_an_unusable_endpoint_is_fatal(job, address, reason, words):
    endpoint = job.endpoint
    (job.code / "large").write_bytes(os.urandom(3_000_000))
    address = address.format(
        dashboard=endpoint.dashboard,
        without_tls=endpoint.dashboard.replace("http", "https"),
        by_name=endpoint.address.replace("127.0.0.1", "localhost"),
    )
    failure = job.start(address=address).failure()
    assert (failure["reason"], failure["fatal"]) == (reason, True)
    assert words in failure["message"]
    assert "/elsewhere" not in endpoint.requests()


def test_a_token_and_an_unchecked_certificate_lead_to_the_drivers_own_cause(job):
    job.set_secret(ca=False, token=job.endpoint.token)
    script = "from trainyard_agent import JobError; raise JobError('NoData', 'there is no data @ all')"
    failure = job.start_script(script, address="/bearer/", options=["--insecure"]).failure()
    assert (failure["reason"], failure["message"], failure["fatal"]) == ("NoData", "there is no data @ all", True)


def test_a_new_submitter_attaches_and_stops_the_job_when_asked(job):
    script = """
        import signal, sys, time
        from trainyard_agent import report
        signal.signal(signal.SIGTERM, lambda *_: (report(checkpoint="s3://runs/last"), print("done"), sys.exit(0)))
        report(step=7)
        print("before 1")
        time.sleep(200)
    """
    first = job.start_script(script)
    first.wait_for_line("before 1")
    first.process.terminate()
    first.process.wait()
    shutil.rmtree(job.status_folder())

    second = job.start_script(script)
    second.wait_for(lambda: second.status.get("step") == 7 and (job.status_folder() / "started").exists())
    assert job.statuses() == ["RUNNING"]
    (job.status_folder() / "stop").touch()
    second.ends_with(143)
    assert job.statuses() == ["STOPPED"]
    assert own_lines(second) == ["before 1", "done"]
    assert second.status["checkpoint"] == {"uri": "s3://runs/last", "step": 7}


def test_nothing_is_submitted_after_a_stop(job):
    (job.status_folder() / "stop").touch()
    job.start().ends_with(143)
    assert job.remote() == []


@pytest.mark.slow
def test_an_outage_and_a_new_password_lose_and_repeat_no_line(job):
    endpoint, gates = job.endpoint, [job.folder / "one", job.folder / "two"]
    submitter = job.start_script(GATED, *gates)
    submitter.wait_for_line("before 1")
    endpoint.stop_proxy()
    try:
        gates[0].touch()
        submitter.wait_for(lambda: "RayConnectionLost" in submitter.status["warnings"])
        endpoint.password = secrets.token_hex(12)
    finally:
        endpoint.start_proxy()
    job.set_secret(username=endpoint.username, password=endpoint.password)
    submitter.wait_for_line("before 2")
    gates[1].touch()
    submitter.ends_with(0)
    assert own_lines(submitter) == ["before 1", "before 2", "done"]
    assert submitter.log.count("is left running") == 1


@pytest.mark.slow
def test_a_successor_waits_out_an_outage(job):
    job.endpoint.stop_proxy()
    try:
        submitter = job.start(TRAINYARD_TAKES_OVER="True")
        submitter.wait_for(lambda: "RayConnectionLost" in submitter.status.get("warnings", {}))
    finally:
        job.endpoint.start_proxy()
    submitter.ends_with(0)


@pytest.mark.slow
@pytest.mark.parametrize(("path", "upgraded"), [("", True), ("/no-upgrade", False)])
def test_the_log_moves_with_or_without_a_websocket(job, path, upgraded):
    gates = [job.folder / "one", job.folder / "two"]
    submitter = job.start_script(GATED, *gates, address=path)
    for step, gate in enumerate(gates, start=1):
        submitter.wait_for(lambda step=step: submitter.status.get("step") == step)
        gate.touch()
    submitter.ends_with(0)
    assert own_lines(submitter) == ["before 1", "before 2", "done"]
    assert submitter.status["warnings"] == {}
    eventually(lambda: f"{job.uid}-1/logs/tail" in job.endpoint.requests(), "the access log")
    assert (f'{job.uid}-1/logs/tail HTTP/1.1" 101' in job.endpoint.requests()) == upgraded


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("raise KeyError('movie')", {"reason": "Exception", "summary": "raised KeyError: 'movie'", "exitCode": 1}),
        ("raise SystemExit(42)", {"reason": "ExitCode", "exitCode": 42}),
        ("import os; os.kill(os.getpid(), 9)", {"reason": "Killed", "fatal": False}),
        ("import os, time; os.kill(os.getppid(), 9); time.sleep(60)", {"reason": "RemoteJobLost", "fatal": False}),
    ],
)
def test_a_failed_driver_is_shown_by_its_cause(job, script, expected):
    failure = job.start_script(script).failure()
    assert failure.items() >= expected.items()


@pytest.mark.slow
@pytest.mark.parametrize("code", [0, 3])
def test_a_log_that_ray_cannot_read_does_not_change_the_result(job, code):
    submitter = job.start("command", "sh", "-c", rf"printf '\377\n'; exit {code}").ends_with(code)
    assert "UTF-8" in submitter.status["warnings"]["RayLogIncomplete"]


@pytest.mark.slow
def test_a_job_that_someone_stops_or_deletes_is_retried(job):
    submitter = job.start_script(GATED, job.folder / "never")
    submitter.wait_for_line("before 1")
    path = f"/api/jobs/{job.remote()[0]['submission_id']}"
    job.endpoint.request("POST", f"{path}/stop")
    assert submitter.failure().items() >= {"reason": "RemoteJobStopped", "fatal": False}.items()
    job.endpoint.request("DELETE", path)
    assert job.start().failure().items() >= {"reason": "RemoteJobLost", "fatal": False}.items()


@pytest.mark.slow
def test_an_attempt_ends_the_one_before_and_uploads_nothing_again(job):
    first = job.start_script(GATED, job.folder / "never")
    first.wait_for_line("before 1")
    first.process.kill()
    uploads = job.endpoint.requests().count('"PUT ')
    job.start_script(GATED, attempt=3).ends_with(0)
    earlier, later = job.remote()
    assert (earlier["status"], later["status"]) == ("STOPPED", "SUCCEEDED")
    assert earlier["end_time"] <= later["start_time"]
    assert job.endpoint.requests().count('"PUT ') == uploads
    assert job.start(attempt=2).failure()["reason"] == "RemoteJobStopped"
    assert len(job.remote()) == 2


@pytest.mark.slow
def test_a_submitter_that_starts_after_the_stop_ends_a_job_that_is_still_pending(job):
    first = job.start("command", "sleep", "200")
    first.wait_for(lambda: "Submitted" in first.log)
    first.process.kill()
    (job.status_folder() / "stop").touch()
    job.start("command", "sleep", "200").ends_with(143)
    assert job.statuses() == ["STOPPED"]


@pytest.mark.slow
def test_https_proxy_and_no_proxy_are_honoured(job):
    endpoint = job.endpoint
    proxy = f"http://127.0.0.1:{endpoint.unused_port}"
    job.start(HTTPS_PROXY=proxy, NO_PROXY="127.0.0.1").ends_with(0)
    ports = [str(endpoint.unused_port), endpoint.address.rpartition(":")[2]]
    with subprocess.Popen([*endpoint.prefix, sys.executable, "-c", TUNNEL, *ports], stdout=subprocess.PIPE) as tunnel:
        try:
            tunnel.stdout.readline()
            job.start(attempt=2, HTTPS_PROXY=proxy).ends_with(0)
        finally:
            tunnel.kill()
        seen = tunnel.stdout.read().decode()
    assert "CONNECT 127.0.0.1" in seen
    assert "Authorization" not in seen


@pytest.mark.slow
def test_ray_train_workers_report_have_the_trainers_and_checkpoint_uri_and_fail_in_their_own_words(job):
    script = """
        import importlib.util
        import ray.train, ray.train.collective
        from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
        from trainyard_agent import report

        def loop():
            import trainyard.api.spec, trainyard_trainers
            assert not importlib.util.find_spec("trainyard.controller")
            rank = ray.train.get_context().get_world_rank()
            for step in range(1, 201):
                report(step=step, **{f"loss{rank}": step})
            ray.train.collective.barrier()
            assert rank == 0, "no such row " + "." * 1000  # longer than Ray Train quotes

        DataParallelTrainer(loop, scaling_config=ray.train.ScalingConfig(num_workers=2)).fit()
    """
    variables = {"TRAINYARD_RAY_WORKERS": "2", "TRAINYARD_CHECKPOINT_URI": str(job.folder / "runs")}
    variables = {f"TRAINYARD_REMOTE_{name}": value for name, value in variables.items()}
    submitter = job.start_script(script, options=["--trainer"], **variables)
    summary = submitter.failure()["summary"]
    assert summary.startswith("raised AssertionError: no such row")
    assert summary.endswith("(in Ray Train's rank 1, at main.py:14)")
    assert (job.folder / "runs" / f"test-{job.uid[:8]}-1").is_dir()
    assert (submitter.status["step"], submitter.status["metrics"]) == (200, {"loss0": "200", "loss1": "200"})
    assert status_lines.START not in submitter.log


@pytest.mark.slow
def test_pip_installs_a_wheel_from_the_code(job):
    with zipfile.ZipFile(job.code / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('tiny ran')")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    submitter = job.start("module", "tiny", options=["--pip=./tiny-1-py3-none-any.whl"]).ends_with(0)
    assert "\ntiny ran\n" in submitter.log


@pytest.mark.slow
def test_pip_fails_in_its_own_words(job):
    failure = job.start(options=["--pip=absent==1"]).failure()
    assert (failure["reason"], failure["fatal"]) == ("PipFailed", True)
    assert "No matching distribution found for absent==1" in failure["message"]
    assert "Traceback" not in failure["message"]
