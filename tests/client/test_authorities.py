"""The client verifies a server as kubectl does, on any Python and with any supported kubernetes library."""

import datetime
import ipaddress
import json
import ssl
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from kubernetes.config.kube_config import KubeConfigLoader
from packaging.requirements import Requirement

from tests.client.api_server import ApiServer
from trainyard.client import Client, Unreachable
from trainyard.client.apiserver import kubeconfig

LOOPBACK = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))


def issue(file, issuer=None, names=()):
    """A certificate with no key identifiers and no key usage, as the authorities of older clusters make them."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string(f"CN={file.name}"), datetime.timedelta(1)
    issuer_name, issuer_key = issuer or (name, key)
    builder = x509.CertificateBuilder(issuer_name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.BasicConstraints(not issuer, None), critical=True)
    builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False) if names else builder
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(builder.sign(issuer_key, hashes.SHA256()).public_bytes(pem) + private)
    return name, key


def edit(api, user=None, **cluster):
    config = json.loads(Path(api.kubeconfig).read_text())
    config["clusters"][0]["cluster"] |= cluster
    config["users"][0]["user"] |= user or {}
    Path(api.kubeconfig).write_text(json.dumps(config))


@pytest.fixture
def secure(tmp_path, monkeypatch):
    """A server under an old authority that asks for the client's certificate. urllib3 acts as on Python 3.13."""
    monkeypatch.setattr(urllib3.util.ssl_, "sys", SimpleNamespace(version_info=(3, 13)))
    authority = issue(tmp_path / "authority")
    issue(tmp_path / "stranger")
    issue(tmp_path / "server", authority, [LOOPBACK, x509.DNSName("api.test")])
    issue(tmp_path / "user", authority)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server")
    tls.load_verify_locations(tmp_path / "authority")
    tls.verify_mode = ssl.CERT_REQUIRED
    api = ApiServer(tmp_path)
    api.socket, api.url = tls.wrap_socket(api.socket, server_side=True), f"https://127.0.0.1:{api.server_port}"
    user = {"client-certificate": "user", "client-key": "user"}
    edit(api, user, server=api.url, **{"certificate-authority": "authority"})
    with api:
        yield api


def test_an_older_authority_is_accepted(secure, tmp_path):
    with pytest.raises(urllib3.exceptions.SSLError, match=r"Key Identifier|key usage"):
        urllib3.PoolManager(ca_certs=str(tmp_path / "authority")).request("GET", secure.url, retries=False)
    assert secure.client().list() == []


@pytest.mark.parametrize(
    ("cluster", "said"),
    [
        ({"certificate-authority": "stranger"}, "self.signed certificate|unable to get local issuer"),
        ({"tls-server-name": "other.test"}, "Hostname mismatch"),
        ({"tls-server-name": "127.0.0.2"}, "IP address mismatch"),
        ({"tls-server-name": "api.test"}, None),
        ({"certificate-authority": "stranger", "insecure-skip-tls-verify": True}, None),
    ],
)
def test_the_chain_and_the_name_are_still_verified(secure, cluster, said):
    edit(secure, **cluster)
    if said:
        with pytest.raises(Unreachable, match=said):
            secure.client().list()
    else:
        assert secure.client().list() == []


def test_the_client_can_be_installed_beside_kfp():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (library,) = [needed for needed in map(Requirement, project["dependencies"]) if needed.name == "kubernetes"]
    assert "30.1.0" in library.specifier


def test_an_older_library_s_token_and_proxy_are_used(api, monkeypatch):
    """Version 30 has another name for the token, and does not read proxy-url. hack/beside-kfp runs the real one."""

    def set_as_in_30(loader, configuration):
        configuration.host, configuration.api_key["authorization"] = loader.host, loader.token

    monkeypatch.setattr(KubeConfigLoader, "_set_config", set_as_in_30)
    edit(api, server="http://127.0.0.1:1", **{"proxy-url": f"http://127.0.0.1:{api.server_port}"})
    assert Client(kubeconfig=api.kubeconfig).list() == []
    assert kubeconfig.token_of(kubeconfig.load(api.kubeconfig, None)[0]) == f"Bearer cluster-{api.server_port}"


@pytest.mark.parametrize(
    ("server", "exempt", "proxied"),
    [("api.test", "", True), ("api.test", "api.test", False), ("127.0.0.1", "", False)],
)
def test_the_environment_s_proxy(api, monkeypatch, server, exempt, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", exempt)
    edit(api, server=f"https://{server}")
    assert isinstance(kubeconfig.load(api.kubeconfig, None)[1], urllib3.ProxyManager) == proxied
