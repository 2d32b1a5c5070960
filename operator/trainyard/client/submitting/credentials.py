"""This machine's credentials, for --sync-secrets."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from trainyard.client.errors import TrainyardError


@dataclass(frozen=True, slots=True)
class Source:
    field: str
    """The part of the spec that names the Secret."""
    read: Callable[[], dict[str, str]]


def _aws() -> dict[str, str]:
    import boto3  # slow to import, and rarely needed
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        found = boto3.Session().get_credentials()
        keys = found.get_frozen_credentials() if found else None
    except (BotoCoreError, ClientError) as error:
        raise TrainyardError(f"cannot read your AWS credentials: {error}") from None
    if not keys:
        raise TrainyardError("this machine has no AWS credentials to sync: run aws configure, or set AWS_PROFILE")
    values = {
        "AWS_ACCESS_KEY_ID": keys.access_key,
        "AWS_SECRET_ACCESS_KEY": keys.secret_key,
        "AWS_SESSION_TOKEN": keys.token,
    }
    return {name: value for name, value in values.items() if value}


def _hugging_face() -> dict[str, str]:
    """Return the Hugging Face token, from the places in which huggingface_hub looks for it."""
    variable = os.environ.get
    home = variable("HF_HOME") or Path(variable("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    file = Path(variable("HF_TOKEN_PATH") or Path(home, "token")).expanduser()
    token = variable("HF_TOKEN") or variable("HUGGING_FACE_HUB_TOKEN") or (file.read_text() if file.is_file() else "")
    if not token.strip():
        raise TrainyardError("this machine has no Hugging Face token to sync: run hf auth login, or set HF_TOKEN")
    return {"HF_TOKEN": token.strip()}


SOURCES = {"aws": Source("s3", _aws), "huggingface": Source("huggingFace", _hugging_face)}


def source(name: str) -> Source:
    if name not in SOURCES:
        raise TrainyardError(f"cannot sync the secrets of {name}: choose from {' and '.join(SOURCES)}")
    return SOURCES[name]
