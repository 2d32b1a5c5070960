"""Downloading a model by name from the Hugging Face hub, which takes HF_TOKEN from the environment."""

import contextlib
import os
import re
from pathlib import Path

from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url, snapshot_download

from trainyard_agent import JobError
from trainyard_checkpoint.storage.errors import INVALID_PARAMETERS
from trainyard_trainers.modernbert import cache

NOT_FOUND, ACCESS_DENIED, UNREACHABLE = "ModelNotFound", "ModelAccessDenied", "ModelUnreachable"
NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
PROBE_SECONDS = 10
TOKEN = "Name a Secret with the key HF_TOKEN in huggingFace.secretName"


def is_hub_name(model: str) -> bool:
    return bool(NAME.fullmatch(model)) and not os.path.isdir(model)


def download(name: str, patterns: list[str]) -> Path:
    """Download a model, and return its folder in the hub client's cache. A cached copy serves if the hub is down."""
    try:
        # The download would retry for minutes, and then name no cause.
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=PROBE_SECONDS)
        with cache.scratch("hub"):  # which also explains a full disk
            return Path(snapshot_download(name, allow_patterns=patterns))
    except JobError:
        raise
    except Exception as error:  # the client's HTTP library has exceptions of its own
        failure = _explain(name, error)
    if failure.retry:
        with contextlib.suppress(errors.LocalEntryNotFoundError):
            return Path(snapshot_download(name, allow_patterns=patterns, local_files_only=True))
    raise failure


def _explain(name: str, error: Exception) -> JobError:
    """Turn the hub client's error into a JobError.

    The client's own text is left out, since it can quote a header or a signed address.
    """
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    if isinstance(error, errors.HFValidationError):
        return JobError(INVALID_PARAMETERS, f"model {name} is neither a folder nor a valid hub name")
    if isinstance(error, errors.GatedRepoError):
        advice = "Accept its terms with the account that HF_TOKEN belongs to" if os.environ.get("HF_TOKEN") else TOKEN
        return JobError(ACCESS_DENIED, f"the hub's model {name} is gated. {advice}")
    if isinstance(error, errors.RemoteEntryNotFoundError):
        return JobError(NOT_FOUND, f"the hub's {name} has no config.json. Name a model in transformers' format")
    if isinstance(error, errors.RepositoryNotFoundError) or status == 404:
        message = f"{name} is not a folder, and the hub has no such model or keeps it private"
        return JobError(NOT_FOUND, f"{message}. Check the name, and for a private model, huggingFace.secretName")
    if status in (401, 403):
        return JobError(ACCESS_DENIED, f"the hub refused access to {name} ({status}): check the token. {TOKEN}")
    message = f"cannot download {name} from the hub ({status or type(error).__name__})"
    return JobError(UNREACHABLE, f"{message}. If pods have no route out, copy it to S3 and set model to it", retry=True)
