"""What a Ray endpoint answers, through a real connection."""

import asyncio
import json
import os
from unittest import mock

from aiohttp import web
from aiohttp.test_utils import RawTestServer
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import damaged_bytes, damaged_document, outcome
from trainyard_submitter import causes
from trainyard_submitter.causes import Failure
from trainyard_submitter.jobs_api import JobsApi
from trainyard_submitter.options import Options
from trainyard_submitter.submission import Submission

VARIABLES = {"TRAINYARD_JOB": "a", "TRAINYARD_JOB_UID": "b", "TRAINYARD_ATTEMPT": "1"}
SUBMISSION = Submission(Options("", "command", ("true",)), VARIABLES)
MESSAGE = "runtime_env setup failed: pip\nERROR: No matching distribution"
JOB = {"submission_id": SUBMISSION.id, "status": "FAILED", "driver_exit_code": None, "message": MESSAGE}
STATUSES = st.just(200) | st.sampled_from([200, 302, 401, 404, 413, 500, 503])


def encoded(document):
    return json.dumps(document).encode()


def damaged(document):
    return st.one_of(damaged_document(document).map(encoded), damaged_bytes(encoded(document)))


def ask(question, status, body):
    async def answer(_):
        return web.Response(status=status, body=body)

    async def run():
        async with RawTestServer(answer) as server, JobsApi(f"http://127.0.0.1:{server.port}", None, False) as api:
            return await question(api)

    with mock.patch.dict(os.environ, no_proxy="*"):
        return outcome(lambda: asyncio.run(run()), Failure, "http://127.0.0.1")


@given(STATUSES, damaged(JOB))
@example(200, b"[" * 5000)
@example(200, encoded(JOB | {"driver_exit_code": -(10**4000)}))
@example(200, encoded(JOB | {"message": "a" * 10**5}))
def test_a_job_gives_an_exit_code_or_a_cause(status, body):
    async def ending(api):
        return causes.exit_code(await api.job(SUBMISSION.id), api.address)

    result = ask(ending, status, body)
    assert isinstance(result, Failure) or (status == 200 and 0 <= result <= 255)
    assert result != 0 or b"SUCCEEDED" in body


@given(damaged([JOB, JOB | {"submission_id": None}]))
@example(encoded([JOB | {"submission_id": 7}]))
@example(encoded([JOB | {"submission_id": "a-b-" + "9" * 5000}]))
def test_a_list_of_jobs_gives_our_attempts(body):
    async def attempts(api):
        return [SUBMISSION.attempt_of(job["submission_id"]) for job in await api.jobs()]

    result = ask(attempts, 200, body)
    assert isinstance(result, Failure) or all(b"a-b-%d" % number in body for number in filter(None, result))


@given(STATUSES, damaged({"logs": "step 1\n"}))
@example(200, b'{"logs": null}')
def test_a_log_is_text(status, body):
    result = ask(lambda api: api.log(SUBMISSION.id), status, body)
    assert isinstance(result, Failure) or result == json.loads(body.decode(errors="replace"))["logs"]
