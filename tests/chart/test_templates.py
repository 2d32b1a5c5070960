"""The chart's shared templates, and who may read and write templates."""

import json

import pytest
import yaml

from tests.chart.objects import named
from tests.chart.test_rights import NAMESPACED, rights

H100 = {"description": "{{ .Values }}: text", "spec": {"gpusPerNode": 8}}


def verbs(roles):
    return {verb for resource, verb in rights(roles) if resource == "trainingtemplates"}


def test_shared_templates_go_to_the_operators_namespace_unchanged(helm_template):
    result = helm_template(hooks=True, file=json.dumps({"templates": {"h100": H100, "dropped": None}}))
    [made] = [body for body in yaml.safe_load_all(result.stdout) if body and body["kind"] == "TrainingTemplate"]
    assert (made["metadata"]["name"], made["metadata"]["namespace"]) == ("h100", "operators")
    assert {key: made[key] for key in H100} == H100


@pytest.mark.parametrize(("templates", "cause"), [({"H 100": H100}, "H 100"), ({"a": {"image": "a"}}, "image")])
def test_a_misshapen_template_is_refused(helm_template, templates, cause):
    assert f"'{cause}'" in helm_template(file=json.dumps({"templates": templates})).stderr


def test_with_roles_alone_the_operator_reads_the_templates_of_each_namespace_and_its_own(render):
    roles = render("watchNamespaces={a}")["Role"]
    assert {role["metadata"]["namespace"] for role in roles if verbs([role])} == {"a", "operators"}
    assert verbs(render(NAMESPACED)["Role"]) == {"get"}


def test_readers_get_the_shared_templates_and_nothing_else(render):
    objects = render("rbac.templateReaders[0].kind=Group", "rbac.templateReaders[0].name=research")
    assert named(objects, "RoleBinding", "trainyard-templates")["subjects"] == [{"kind": "Group", "name": "research"}]
    granted = rights([named(objects, "Role", "trainyard-templates")])
    assert granted == {("trainingtemplates", "get"), ("trainingtemplates", "list")}
