import os
import shutil
from pathlib import Path

import pytest

from tests.e2e import sharing
from tests.e2e.cluster import Cluster, kubectl
from tests.e2e.job import SMALL, Job, manifest
from tests.storage.minio_server import isolate
from trainyard.client import Client
from trainyard_checkpoint.storage.s3_client import connection


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for controller in ("kuberay", "kueue"):
        if controller not in config.option.markexpr:
            items[:] = [item for item in items if not item.get_closest_marker(controller)]
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.cluster)
            item.add_marker(pytest.mark.timeout(900))  # unless the test has a limit of its own


@pytest.fixture(autouse=True)
def guard(request, monkeypatch):
    monkeypatch.setattr(sharing, "shared", not request.node.get_closest_marker("disruptive"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")  # reading a job's log may open its store


@pytest.fixture(scope="session")
def cluster():
    """Connect to the cluster that `make up` prepared, and never to the developer's current context."""
    asked = ("get", "configmap", "trainyard-dev", "-n", "default", "--request-timeout=10s")
    if not (os.environ.get("KUBECONFIG") and shutil.which("kubectl")) or kubectl(*asked, check=False).returncode:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("KUBECONFIG names no cluster from `make up`")
    with Cluster.connect() as connected:
        yield connected


@pytest.fixture
def namespace(cluster):
    with cluster.namespace() as name:
        yield name


@pytest.fixture
def apply(cluster, namespace):
    """Return a function that applies a spec with small requests, by default in the plain image or a trainer's."""

    def apply(name="job", **spec):
        image = {} if "trainer" in spec else {"image": cluster.settings["plainImage"]}
        return Job.apply(cluster, namespace, manifest(name, {"resources": SMALL} | image | spec))

    return apply


@pytest.fixture
def mnist(namespace):
    """Return a function that builds a spec for the MNIST subset, with a checkpoint location of the test's own."""

    def spec(run="mnist", **parameters):
        return {
            "trainer": {"mnist": {"data": "s3://datasets/mnist"} | parameters},
            "checkpoint": {"uri": f"s3://runs/{namespace}/{run}"},
            "s3": {"secretName": "s3"},
        }

    return spec


@pytest.fixture
def kept(cluster, monkeypatch):
    """Give this process the keys to the cluster's S3, and return a function that opens a job's store."""
    of_the_cluster = {name: value for name, value in os.environ.items() if name.startswith("TRAINYARD_")}
    isolate(monkeypatch)
    for name, value in (of_the_cluster | cluster.s3_variables).items():
        monkeypatch.setenv(name, value)
    yield lambda job: Client(job.namespace).kept(job.name)
    os.environ.pop("AWS_ENDPOINT_URL_S3", None)
    connection.cache_clear()
