"""From an answer, a connection error or a job's final status to a cause."""

import ssl
from types import SimpleNamespace

import aiohttp
import pytest

from trainyard_submitter import causes, endpoint_errors
from trainyard_submitter.causes import Failure

ADDRESS = "https://ray.example"
PEER = SimpleNamespace(host="ray.example", port=443, ssl=True, is_ssl=True)
SUBMIT, VERSION = "POST /api/jobs/", "GET /api/version"
PIP = "runtime_env setup failed: Traceback\n  pip.py\n    {}\n    ERROR: No matching distribution found for absent\n"


def failed(**fields):
    return {"status": "FAILED", **fields}


def untrusted(code):
    error = ssl.SSLCertVerificationError()
    error.verify_code, error.verify_message = code, "why"
    return aiohttp.ClientConnectorCertificateError(PEER, error)


@pytest.mark.parametrize(
    ("request_line", "status", "body", "reason", "words"),
    [
        (VERSION, 401, "", "RayUnauthorized", "refuses the token"),
        (SUBMIT, 403, "", "RayUnauthorized", "HTTP 403"),
        (VERSION, 404, "<html><title>Not Found</title>", "RayEndpointInvalid", "(Not Found)"),
        (VERSION, 429, "", "RayUnreachable", "HTTP 429"),
        (VERSION, 502, "", "RayUnreachable", "HTTP 502"),
        (SUBMIT, 503, "", "RayUnreachable", "HTTP 503"),
        (SUBMIT, 504, "", "RayUnreachable", "HTTP 504"),
        (SUBMIT, 500, "No available agent to submit job, please try again later.", "RayUnreachable", "agent"),
        (SUBMIT, 500, "Traceback\nValueError: bad pip\n.\n", "RayEndpointInvalid", "(ValueError: bad pip)"),
        (SUBMIT, 400, "", "RayEndpointInvalid", "refuses the job"),
        ("PUT /api/packages/gcs/a.zip", 413, "", "RayEndpointInvalid", "client_max_body_size"),
    ],
)
def test_answers(request_line, status, body, reason, words):
    failure = endpoint_errors.of_answer(ADDRESS, request_line, status, body, "Bearer")
    assert (failure.reason, failure.retry) == (reason, reason == "RayUnreachable")
    assert ADDRESS in failure.message
    assert words in failure.message


@pytest.mark.parametrize(
    ("error", "reason", "words"),
    [
        (untrusted(10), "RayCertificateUntrusted", "renewed"),
        (untrusted(20), "RayCertificateUntrusted", "ca.crt"),
        (untrusted(62), "RayCertificateUntrusted", "a name from the certificate"),
        (aiohttp.ClientConnectorDNSError(PEER, OSError(-2, "")), "RayUnreachable", "not found in DNS"),
        (aiohttp.ClientProxyConnectionError(PEER, OSError(111, "")), "RayUnreachable", "refused at the proxy"),
        (aiohttp.ClientHttpProxyError(None, (), status=407), "RayUnreachable", "HTTPS_PROXY answers 407"),
        (aiohttp.ClientResponseError(None, ()), "RayEndpointInvalid", "other than HTTP"),
        (aiohttp.ServerDisconnectedError(), "RayUnreachable", "broke"),
        (TimeoutError(), "RayUnreachable", "in time"),
    ],
)
def test_connection_errors(error, reason, words):
    failure = endpoint_errors.of_connection(ADDRESS, error)
    assert (failure.reason, failure.retry) == (reason, reason == "RayUnreachable")
    assert ADDRESS in failure.message
    assert words in failure.message


@pytest.mark.parametrize(
    "address", ["ray:8265", "ray://head:10001", "https://", "https://a:b", "https://ann:hush@ray", "https://r?t=hush"]
)
def test_a_bad_address_is_refused_and_not_quoted(address):
    with pytest.raises(Failure, match=r"ray\.address") as caught:
        endpoint_errors.check_address(address)
    assert "hush" not in caught.value.message


def test_a_redirect_is_shown_without_its_secrets():
    assert "to https://login/in, " in endpoint_errors.of_redirect(ADDRESS, "https://a:hush@login/in?state=hush").message


@pytest.mark.parametrize(("job", "code"), [({"status": "SUCCEEDED"}, 0), (failed(driver_exit_code=42), 42)])
def test_the_exit_code_is_the_drivers(job, code):
    assert causes.exit_code(job, "the job") == code


@pytest.mark.parametrize(
    ("job", "reason", "retry", "words"),
    [
        (None, "RemoteJobLost", True, "no longer known"),
        ({"status": "STOPPED"}, "RemoteJobStopped", True, "someone else"),
        (failed(driver_exit_code=-11), "Killed", True, "SIGSEGV"),
        (failed(message="Job supervisor actor died: " + "x" * 5000), "RemoteJobLost", True, "actor died"),
        (failed(message="runtime_env setup failed: no package"), "RemoteJobLost", True, "no package"),
        (failed(message=PIP.format("")), "PipFailed", False, "the job: ERROR: No matching distribution"),
        (failed(message=PIP.format("Retrying after connection broken by")), "PipFailed", True, "No matching"),
    ],
)
def test_a_job_without_an_exit_code_has_a_cause(job, reason, retry, words):
    with pytest.raises(Failure, match=words) as caught:
        causes.exit_code(job, "the job")
    assert (caught.value.reason, caught.value.retry) == (reason, retry)
    assert len(caught.value.message) < 2048
