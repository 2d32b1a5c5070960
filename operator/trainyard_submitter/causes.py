"""Names the reasons for which an attempt on an external cluster fails, and interprets a remote job's final status."""

import re
from collections.abc import Mapping
from typing import Any

from trainyard_agent.processes import signal_name

CERTIFICATE_UNTRUSTED = "RayCertificateUntrusted"
CODE_INVALID = "CodeInvalid"
CODE_TOO_LARGE = "CodeTooLarge"
CREDENTIALS_INVALID = "RayCredentialsInvalid"
ENDPOINT_INVALID = "RayEndpointInvalid"
JOB_LOST = "RemoteJobLost"
JOB_STOPPED = "RemoteJobStopped"
KILLED = "Killed"
LOG_UNREADABLE = "RayLogUnreadable"
PIP_FAILED = "PipFailed"
UNAUTHORIZED = "RayUnauthorized"
UNREACHABLE = "RayUnreachable"

MAX_QUOTE = 1200
INDEX_AWAY = re.compile(r"connection broken by|Read timed out|too many 50\d error")


class Failure(Exception):
    """The submitter's own error. It is no JobError, since creating one displaces the remote program's last error."""

    def __init__(self, reason: str, message: str, retry: bool = False) -> None:
        super().__init__(message)
        self.reason, self.message, self.retry = reason, message, retry


def has_ended(job: Mapping[str, Any] | None) -> bool:
    return job is None or job["status"] in ("SUCCEEDED", "FAILED", "STOPPED")


def exit_code(job: Mapping[str, Any] | None, name: str) -> int:
    """Return the driver's exit code, or raise a Failure if it has none. `name` describes the job in messages."""
    if job is None:
        message = f"{name} is no longer known there: the cluster's head was replaced, or the job was deleted"
        raise Failure(JOB_LOST, message, retry=True)
    if job["status"] == "SUCCEEDED":
        return 0
    if job["status"] == "STOPPED":
        message = f"{name} was stopped by someone else. To keep it stopped, suspend or delete the TrainingJob"
        raise Failure(JOB_STOPPED, message, retry=True)
    code, said = job.get("driver_exit_code"), str(job.get("message") or "Ray gives no reason")
    if isinstance(code, int) and code > 0:
        return min(code, 255)
    if isinstance(code, int) and -256 < code < 0:
        hint = ". If nobody sent that, check the memory of the cluster's head" if code == -9 else ""
        raise Failure(KILLED, f"the driver of {name} was killed by {signal_name(-code)}{hint}", retry=True)
    if said.startswith("runtime_env setup failed") and re.search(r"\bpip\b|virtualenv", said):
        message = f"pip could not install spec.pip for {name}: {_pip_error(said)}"
        raise Failure(PIP_FAILED, message, retry=bool(INDEX_AWAY.search(said)))
    raise Failure(JOB_LOST, f"{name} was lost; check that cluster's nodes. Ray says: {_shorten(said)}", retry=True)


def _pip_error(said: str) -> str:
    """Return pip's errors out of the traceback in which Ray wraps the end of pip's output."""
    lines = [line.strip() for line in said.strip().splitlines()]
    errors = [line for line in lines if line.lower().startswith("error:")]
    return _shorten("\n".join(dict.fromkeys(errors or lines[-1:])))


def _shorten(text: str) -> str:
    half = MAX_QUOTE // 2
    return text.strip() if len(text) <= MAX_QUOTE else f"{text[:half]} ... {text[-half:]}".strip()
