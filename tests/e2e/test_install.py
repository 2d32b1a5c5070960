"""The chart, as an admin and as the owner of one namespace use it."""

import json

import pytest

from tests.e2e import faults
from tests.e2e.cluster import OPERATOR_NAMESPACE, ROOT, kubectl
from tests.e2e.job import script
from tests.e2e.outages import helm
from tests.waiting import eventually

WAITING = script("import signal; print('waiting', flush=True); signal.pause()") | {"timeouts": {"graceSeconds": 3}}
TEST_LABEL = "app.kubernetes.io/name=trainyard-test"


def helm_test(cluster, release, namespace, *flags):
    """Run `helm test`, and check that it ran a job to its end and left neither job nor pod."""
    core, jobs = f"/api/v1/namespaces/{namespace}", f"/apis/trainyard.dev/v1alpha1/namespaces/{namespace}/trainingjobs"

    def events():
        listed = cluster.get(f"{core}/events?fieldSelector=involvedObject.kind=TrainingJob")["items"]
        return {event["metadata"]["uid"]: event["reason"] for event in listed}

    def left():
        pods = (f"{core}/pods?labelSelector={label}" for label in (TEST_LABEL, "trainyard.dev/job"))
        return [body["metadata"]["name"] for path in (jobs, *pods) for body in cluster.get(path)["items"]]

    before = events()
    try:
        helm("test", release, "--timeout=180s", *flags, namespace=namespace)
    except AssertionError as error:
        error.add_note(kubectl("logs", "-n", namespace, "-l", TEST_LABEL, "--tail=-1", check=False).stdout)
        kubectl("delete", "pods", "-n", namespace, "-l", TEST_LABEL)  # other tests would take its pod for an operator
        raise
    eventually(lambda: not left(), lambda: f"{left()} to go")
    eventually(lambda: "Completed" in (reason for uid, reason in events().items() if uid not in before), "its end")


def may(cluster, user, verb, resource, namespace=""):
    group = "trainyard.dev" if resource.startswith("trainingjobs") else ""
    resource, _, subresource = resource.partition("/")
    asked = {"verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace}
    review = {"spec": {"user": user, "resourceAttributes": asked}}
    return cluster.send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]


def bind(cluster, namespace, user, role):
    binding = {
        "metadata": {"name": user},
        "roleRef": {"kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "User", "name": user}],
    }
    cluster.send("POST", f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/rolebindings", binding)
    eventually(lambda: may(cluster, user, "list", "pods", namespace), f"the rights of {user}")


@pytest.mark.disruptive
def test_helm_test_runs_a_job_under_the_restricted_level_and_cleans_up(cluster):
    labels = cluster.get(f"/api/v1/namespaces/{OPERATOR_NAMESPACE}")["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "restricted"
    helm_test(cluster, "trainyard", OPERATOR_NAMESPACE)
    account = f"system:serviceaccount:{OPERATOR_NAMESPACE}:trainyard-test"
    eventually(lambda: not may(cluster, account, "create", "trainingjobs", OPERATOR_NAMESPACE), "its rights to go")


def test_the_standard_roles_cover_jobs_but_never_their_status(cluster, namespace):
    reading, writing = {"get", "list", "watch"}, {"create", "update", "patch", "delete"}
    for role, expected in {"view": reading, "edit": reading | writing, "admin": reading | writing}.items():
        user = f"with-{role}"
        bind(cluster, namespace, user, role)
        assert {verb for verb in reading | writing if may(cluster, user, verb, "trainingjobs", namespace)} == expected
        assert not [verb for verb in writing if may(cluster, user, verb, "trainingjobs/status", namespace)]


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_namespaces_owner_installs_trains_under_any_user_id_and_uninstalls(cluster, namespace, apply, mnist):
    development = json.loads(helm("get", "values", "trainyard", "-o", "json"))
    read_only = {"name": "trainer", "securityContext": {"readOnlyRootFilesystem": True}}
    values = {name: development[name] for name in ("image", "trainerImage", "s3")} | {
        "watchNamespaces": [namespace],
        "crds": {"enabled": False},
        "replicas": 1,
        "podSecurityContext": {"runAsUser": 123456},
        "jobs": {
            "podSecurityContext": {"runAsUser": 654321, "runAsGroup": None, "fsGroup": None},
            "podTemplate": {"spec": {"containers": [read_only]}},
        },
    }
    bind(cluster, namespace, "owner", "cluster-admin")  # a RoleBinding: every right, in this namespace alone
    as_owner = "--kube-as-user=owner"

    with faults.operator_away(cluster):
        chart = ROOT / "charts/trainyard"
        helm("install", "own", chart, as_owner, "--wait", "-f", "-", namespace=namespace, given=json.dumps(values))
        try:
            assert not may(cluster, f"system:serviceaccount:{namespace}:own-trainyard", "list", "pods")
            assert kubectl("exec", "-n", namespace, "deploy/own-trainyard", "--", "id", "-u") == "123456\n"
            helm_test(cluster, "own", namespace, as_owner)
            trained, waiting = apply("trained", **mnist(epochs=1)), apply("waiting", **WAITING)
            trained.succeeds()
            waiting.logs("] waiting\n")
            pods = cluster.get(f"/api/v1/namespaces/{namespace}/pods")["items"]
        finally:
            helm("uninstall", "own", as_owner, "--wait", "--cascade=foreground", namespace=namespace)

        containers = [c for pod in pods for c in pod["spec"]["containers"] + pod["spec"].get("initContainers", [])]
        chosen = {cluster.settings[name] for name in ("operatorImage", "trainerImage", "plainImage")}
        assert {container["image"] for container in containers} == chosen
        assert all(container["securityContext"]["readOnlyRootFilesystem"] for container in containers)

        assert (trained.status["phase"], waiting.status["phase"]) == ("Succeeded", "Running")
        assert "deletionTimestamp" not in waiting.pod()["metadata"]
        assert waiting.exec(0, "id", "-u") == "654321\n"


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_namespace_with_a_job_can_be_deleted_while_the_operator_is_down(cluster, namespace, apply):
    job, path = apply(**WAITING), f"/api/v1/namespaces/{namespace}"
    job.until(phase="Running")
    with faults.operator_away(cluster):
        cluster.send("DELETE", path)
        eventually(lambda: not cluster.get(path), lambda: f"the namespace to go: {cluster.get(path)['status']}")
