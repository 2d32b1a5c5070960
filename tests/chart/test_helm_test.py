"""What `helm test` would create. tests/e2e/test_install.py runs the command."""

import json

import pytest

from tests.chart.objects import named, operator
from trainyard.client.manifests.checking import job_manifest


def job_of(objects):
    """Return the job that `helm test` would create, validated as its program validates it."""
    return job_manifest(json.loads(objects["Pod"][0]["spec"]["containers"][0]["command"][-1]))


@pytest.mark.parametrize(
    ("values", "namespace"),
    [((), "operators"), (("watchNamespaces={a,b}",), "a"), (("watchNamespaces={a,b}", "helmTest.namespace=b"), "b")],
)
def test_the_job_runs_where_the_operator_watches_and_the_test_has_rights(render, values, namespace):
    objects = render(*values, hooks=True)
    binding, (pod,) = named(objects, "RoleBinding", "trainyard-test"), objects["Pod"]
    assert job_of(objects)["metadata"]["namespace"] == binding["metadata"]["namespace"] == namespace
    account = {"kind": "ServiceAccount", "name": pod["spec"]["serviceAccountName"], "namespace": "operators"}
    assert binding["subjects"] == [account]


def test_a_namespace_that_is_not_watched_is_refused(helm_template):
    assert "helmTest.namespace is b" in helm_template("watchNamespaces={a}", "helmTest.namespace=b").stderr


def test_its_rights_are_no_part_of_the_install(render):
    assert not [body for bodies in render().values() for body in bodies if "test" in body["metadata"]["name"]]


def test_it_needs_only_the_operators_image_and_pull_secrets(render):
    objects = render("imageRegistry=example.com", "imagePullSecrets[0].name=key", hooks=True)
    pod, job = objects["Pod"][0]["spec"], job_of(objects)["spec"]
    assert pod["containers"][0]["image"] == job["image"] == operator(objects)["image"]
    assert pod["imagePullSecrets"] == job["podTemplate"]["spec"]["imagePullSecrets"] == [{"name": "key"}]


def test_the_admin_can_change_the_job(render):
    spec = job_of(render("helmTest.spec.resources.requests.cpu=200m", hooks=True))["spec"]
    assert spec["resources"]["requests"] == {"cpu": "200m", "memory": "64Mi"}
