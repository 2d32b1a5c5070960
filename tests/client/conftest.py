import functools
import random

import botocore.session
import pytest

from tests.client.api_server import ApiServer
from tests.storage.minio_server import bucket, isolated, minio  # noqa: F401
from trainyard.client.submitting import submission

ONE_LOADER = functools.cache(botocore.session.create_loader)


@pytest.fixture
def api(tmp_path):
    with ApiServer(tmp_path) as server:
        yield server


@pytest.fixture
def code(tmp_path, monkeypatch):
    """A folder that is too large for a ConfigMap."""
    monkeypatch.setattr(submission, "CONFIG_MAP_BYTES", 1000)
    monkeypatch.setattr(botocore.session, "create_loader", ONE_LOADER)  # else each session reads S3's model again
    (tmp_path / "code").mkdir()
    (tmp_path / "code/a.py").write_bytes(random.Random(0).randbytes(2000))
    return tmp_path / "code"
