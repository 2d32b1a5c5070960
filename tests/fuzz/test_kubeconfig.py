"""Damaged kubeconfigs are only loaded: no request is made, and no credential plugin is named."""

import json

import pytest
import yaml
from hypothesis import example, given

from tests.fuzz.harness import damaged_document, outcome
from tests.fuzz.manifest_files import BOMB, damaged_yaml
from trainyard.client import TrainyardError
from trainyard.client.apiserver.kubeconfig import load

TOKEN = "made-up-token"
TEXT = f"""\
current-context: one
contexts:
- name: one
  context:
    cluster: one
    user: one
    namespace: lab
clusters:
- name: one
  cluster:
    server: https://cluster.invalid
    proxy-url: http://proxy.invalid
    certificate-authority-data: aGk=
    insecure-skip-tls-verify: false
users:
- name: one
  user:
    token: {TOKEN}
"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("kubeconfig") / "config"


def loaded(file, data):
    file.write_bytes(data)
    return outcome(lambda: load(str(file), None), TrainyardError, "kubeconfig")


@given(damaged_yaml(TEXT) | damaged_document(yaml.safe_load(TEXT)).map(lambda document: json.dumps(document).encode()))
@example(TEXT.encode())
def test_a_damaged_kubeconfig_is_used_or_refused_without_its_token(file, data):
    result = loaded(file, data)
    if isinstance(result, TrainyardError):
        assert TOKEN not in str(result)
    else:
        configuration, _, namespace = result
        assert configuration.host not in ("", "http://localhost")
        assert configuration.api_key.get("BearerToken", "").strip().isprintable()
        assert namespace


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("server:", "sever:", "has no server"),
        (TOKEN, f'"{TOKEN}\\nrest"', "has a line break"),
        ("http://proxy", "gopher://proxy", "unsupported scheme"),
        pytest.param("lab", BOMB, "aliases", id="aliases"),
        pytest.param("lab", "[" * 5000, "nested", id="deep"),
    ],
)
def test_refusals(file, old, new, said):
    refusal = str(loaded(file, TEXT.replace(old, new).encode()))
    assert said in refusal
    assert TOKEN not in refusal
