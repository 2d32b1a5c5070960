"""What the operator and the users may do."""

import pytest

from tests.chart.objects import named

NAMESPACED = "watchNamespaces={a,operators}"
WRITES = {"create", "update", "patch", "delete", "deletecollection"}


def rights(roles):
    return {
        (resource, verb) for role in roles for r in role["rules"] for resource in r["resources"] for verb in r["verbs"]
    }


def test_no_cluster_wide_right_reaches_secrets_or_nodes(render):
    resources = {resource for resource, _ in rights(render()["ClusterRole"])}
    assert "pods" in resources
    assert not resources & {"*", "secrets", "nodes", "pods/exec", "serviceaccounts/token"}


def test_only_its_own_secret_can_be_read(render):
    readable = [
        (role["metadata"]["namespace"], rule.get("resourceNames"))
        for role in render()["Role"]
        for rule in role["rules"]
        if {"secrets", "*"} & set(rule["resources"]) and {"get", "list", "watch", "*"} & set(rule["verbs"])
    ]
    assert readable == [("operators", ["trainyard-ca"])]


def test_it_writes_status_and_never_spec(render):
    granted = rights([named(render(), "ClusterRole", "trainyard:operators")])
    assert ("trainingjobs/status", "update") in granted
    assert not granted & {("trainingjobs", verb) for verb in ("update", "patch", "*")}


@pytest.mark.parametrize("kind", ["Role", "ClusterRole"])
def test_only_the_charts_roles_are_bound_and_only_to_the_operator(render, kind):
    objects = render(release="other")
    account = objects["Deployment"][0]["spec"]["template"]["spec"]["serviceAccountName"]
    roles = [(kind, role["metadata"]["name"]) for role in objects[kind]]
    for binding in objects[f"{kind}Binding"]:
        assert (binding["roleRef"]["kind"], binding["roleRef"]["name"]) in roles
        assert binding["subjects"] == [{"kind": "ServiceAccount", "name": account, "namespace": "operators"}]


def test_token_review_is_optional(render):
    dropped = rights(render()["ClusterRole"]) - rights(render("rbac.tokenReview=false")["ClusterRole"])
    assert dropped == {("tokenreviews", "create")}


def test_network_policies_can_be_made_only_when_they_are_wanted(render):
    added = rights(render("jobs.networkPolicy.enabled=true")["ClusterRole"]) - rights(render()["ClusterRole"])
    assert added == {("networkpolicies", "create")}


def test_a_namespaced_install_has_nothing_cluster_scoped_but_the_crd(render):
    objects = render(NAMESPACED, hooks=True)
    unscoped = {kind for kind, bodies in objects.items() for body in bodies if "namespace" not in body["metadata"]}
    assert unscoped == {"CustomResourceDefinition"}


def test_each_watched_namespace_grants_what_the_cluster_role_would(render):
    objects, name = render(NAMESPACED), "trainyard:operators"
    roles = {
        role["metadata"]["namespace"]: role["rules"] for role in objects["Role"] if role["metadata"]["name"] == name
    }
    assert roles == dict.fromkeys(["a", "operators"], named(render(), "ClusterRole", name)["rules"])
    bound = [body["metadata"]["namespace"] for body in objects["RoleBinding"] if body["roleRef"]["name"] == name]
    assert bound == ["a", "operators"]


@pytest.mark.parametrize(
    ("values", "suffixes"),
    [
        ((), {"", ":tokens", ":view", ":edit", ":admin"}),
        (("rbac.aggregatedRoles=false",), {"", ":tokens"}),
        ((NAMESPACED, "rbac.tokenReview=true"), {":tokens"}),
        ((NAMESPACED, "rbac.aggregatedRoles=true"), {":view", ":edit", ":admin"}),
    ],
)
def test_the_optional_cluster_roles_can_be_set_either_way(render, values, suffixes):
    names = {role["metadata"]["name"] for role in render(*values)["ClusterRole"]}
    assert names == {f"trainyard:operators{suffix}" for suffix in suffixes}


EDITABLE = {"trainingjobs", "trainingjobs/scale"}


@pytest.mark.parametrize(
    ("role", "writable"), [("view", set()), ("edit", EDITABLE), ("admin", EDITABLE | {"trainingtemplates"})]
)
def test_users_never_write_a_status_and_only_admins_a_template(render, role, writable):
    body = named(render(), "ClusterRole", f"trainyard:operators:{role}")
    assert body["metadata"]["labels"][f"rbac.authorization.k8s.io/aggregate-to-{role}"] == "true"
    assert {resource for resource, verb in rights([body]) if verb in WRITES} == writable
