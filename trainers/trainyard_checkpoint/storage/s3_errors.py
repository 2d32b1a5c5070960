"""Turning boto3's exceptions into JobErrors. An exception's own text can quote keys, so it is never shown."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from trainyard_agent import JobError
from trainyard_checkpoint.storage import errors
from trainyard_checkpoint.storage.s3_client import KEY_ID, SECRET_KEY, TOKEN, connection

KEYS_ADVICE = f"Put {KEY_ID} and {SECRET_KEY} in the Secret named in s3.secretName, or in the environment"
ENDPOINT_ADVICE = "Check s3.endpoint and s3.region (AWS_ENDPOINT_URL, AWS_REGION)"

WRONG_KEYS = {
    "InvalidAccessKeyId": KEY_ID,
    "SignatureDoesNotMatch": SECRET_KEY,
    "InvalidToken": TOKEN,
    "InvalidTokenId": TOKEN,
}
EXPIRED = {"ExpiredToken", "TokenRefreshRequired"}
FULL = {"XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded"}
TRANSIENT = {"RequestTimeout", "SlowDown", "OperationAborted", "IncompleteBody", "BadDigest", "NoSuchUpload"}


@contextlib.contextmanager
def explained(action: str, uri: str, bucket: str) -> Iterator[None]:
    try:
        yield
    except JobError:
        raise
    except Exception as error:
        failed = f"cannot {action} {uri}"
        known = _refusal(error, failed, uri, bucket) if error_code(error) else _client_fault(error, failed)
        if known is None:
            raise
        raise known from None


def error_code(error: Exception) -> str:
    """Return S3's error code, or "" if the exception is not an answer from the server."""
    response = getattr(error, "response", None)
    if not isinstance(response, dict):
        return ""
    return str(response.get("Error", {}).get("Code") or response.get("ResponseMetadata", {}).get("HTTPStatusCode", ""))


def _refusal(error: Exception, failed: str, uri: str, bucket: str) -> JobError:
    code = error_code(error)
    status = getattr(error, "response", {}).get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    if getattr(error, "operation_name", "").startswith("AssumeRole"):
        message = f"{failed}: the service account's role was not granted ({code}). Check the role's trust policy"
        return JobError(errors.ACCESS_DENIED, message, retry=status >= 500 or code == "Throttling")
    if code == "NoSuchBucket":
        message = f"{failed}: there is no bucket {bucket} at {_endpoint()}. Create it, or correct the name"
        return JobError(errors.BUCKET_NOT_FOUND, message)
    if code == "NoSuchKey":
        return errors.not_found(uri)
    if code in FULL:
        return JobError(errors.FULL, f"{failed}: {_endpoint()} is out of space ({code}). Free some, or raise the quota")
    if code in TRANSIENT or status in (200, 408, 429) or status >= 500:
        return errors.unreachable(failed, f"{_endpoint()} answered {code}")
    if code in EXPIRED or code in WRONG_KEYS or status in (401, 403):
        return _denial(code, failed)
    return JobError(errors.INVALID_PARAMETERS, f"{failed}: {_endpoint()} answered {code}. {ENDPOINT_ADVICE}")


def _denial(code: str, failed: str) -> JobError:
    if connection().anonymous:
        message = f"{failed}: no S3 keys were found, and it is not public. {KEYS_ADVICE}"
        return JobError(errors.CREDENTIALS_MISSING, message)
    if code in EXPIRED:
        message = f"{failed}: the temporary S3 keys have expired. Renew them in the Secret named in s3.secretName"
        return JobError(errors.ACCESS_DENIED, message, retry=True)
    if code in WRONG_KEYS:
        message = f"{failed}: {_endpoint()} refused the keys ({code}). Check {WRONG_KEYS[code]} in the S3 Secret"
        return JobError(errors.ACCESS_DENIED, message)
    if code == "RequestTimeTooSkewed":
        return JobError(errors.ACCESS_DENIED, f"{failed}: this node's clock is too far from S3's. Set it right")
    message = f"{failed}: the S3 keys have no right to ({code}). Grant it in their policy, or use other keys"
    return JobError(errors.ACCESS_DENIED, message)


def _client_fault(error: Exception, failed: str) -> JobError | None:
    from botocore import exceptions

    kind = type(error).__name__
    if isinstance(error, (exceptions.NoCredentialsError, exceptions.PartialCredentialsError)):
        return JobError(errors.CREDENTIALS_MISSING, f"{failed}: the S3 keys are incomplete. {KEYS_ADVICE}")
    if isinstance(error, exceptions.CredentialRetrievalError):
        return errors.unreachable(failed, "the service that hands out S3 keys did not give any")
    if isinstance(error, exceptions.SSLError):
        return errors.unreachable(failed, f"TLS with {_endpoint()} failed (a private CA goes in AWS_CA_BUNDLE)")
    broken = (
        exceptions.ConnectionError,
        exceptions.HTTPClientError,
        exceptions.IncompleteReadError,
        exceptions.FlexibleChecksumError,
    )
    if isinstance(error, broken) or type(error).__module__.startswith("urllib3"):
        return errors.unreachable(failed, f"the connection to {_endpoint()} failed ({kind})")
    if isinstance(error, exceptions.ParamValidationError):
        return JobError(errors.INVALID_PARAMETERS, f"{failed}: not a valid S3 name. Write it as s3://bucket/key")
    if isinstance(error, (exceptions.BotoCoreError, ValueError)) or type(error).__module__.startswith("botocore"):
        return JobError(errors.INVALID_PARAMETERS, f"{failed}: the S3 settings do not work ({kind}). {ENDPOINT_ADVICE}")
    return None


def _endpoint() -> str:
    return re.sub(r"//[^/]*@", "//", connection().client.meta.endpoint_url)
