"""A dry run evaluates the models' CEL rules. tests/local/test_refusals.py has the other checks."""

import re

import pytest

from trainyard.api.model import Model
from trainyard.client.manifests.admission import admit

RAY = {"script": "a.py", "runtime": "Ray"}
EXTERNAL = {"cluster": "External", "address": "http://ray.invalid"}
ELASTIC, BATCH = {"elastic": {"minNodes": 1}}, {"data": "/d", "globalBatchSize": 8}
GROUP, SCALED, QUEUED = {"name": "a"}, {"name": "a", "maxNodes": 2}, RAY | {"scheduling": {"queue": "a"}}
BROKEN = [
    (RAY | {"ray": {"groups": [{"name": "workers"}]}}, "spec.ray.groups.0: workers and headgroup name"),
    (RAY | {"ray": {"groups": [GROUP | {"nodes": 0}]}}, "spec.ray.groups.0: a group with nodes: 0 needs"),
    (RAY | {"ray": {"groups": [SCALED | {"nodes": 3}]}}, "spec.ray.groups.0: maxNodes must be at least"),
    (RAY | {"ray": {"groups": [GROUP | {"idleSeconds": 1}]}}, "spec.ray.groups.0: idleSeconds is for"),
    (RAY | {"ray": EXTERNAL | {"groups": [GROUP]}}, "spec.ray: an external Ray cluster has its own"),
    (RAY | {"ray": {"groups": [GROUP, GROUP]}}, "spec.ray: each group needs a name"),
    (RAY | {"ray": {"cluster": "Pods", "groups": [SCALED]}}, "spec.ray: maxNodes needs KubeRay's autoscaler"),
    (QUEUED | {"ray": {"groups": [SCALED]}}, "spec: Kueue admits a fixed number"),
    (QUEUED | {"ray": {"groups": [{"name": name} for name in "abcdefg"]}}, "spec: Kueue admits a job with at most"),
    (RAY | {"ray": {"groups": [GROUP]}} | ELASTIC, "spec: elastic is for a job with one kind"),
    ({"interactive": {}, "runtime": "Ray", "ray": {"groups": [SCALED]}}, "spec: a warm cluster's client sends"),
    ({"script": "a.py", "module": "a"}, "spec: give at most one of"),
    ({"trainer": {"averaging": {}}, "args": []}, "spec: a trainer takes no args"),
    ({}, "spec: nothing to run"),
    ({"image": "a", "timeouts": {"progressSeconds": 1}}, "spec: timeouts.progressSeconds needs the agent"),
    ({"image": "a", "pip": ["a"]}, "spec: pip and progress need the agent"),
    ({"image": "a", "store": "s3://a"}, "spec: store and artifacts need the agent"),
    (RAY | {"ray": EXTERNAL, "artifacts": {}}, "spec: the files of an external Ray cluster"),
    (
        {"trainer": {"averaging": {}}, "artifacts": {"resume": {"when": "a", "args": ["b"]}}},
        "spec: artifacts.resume is for",
    ),
    ({"image": "a", "runtime": "Ray"}, "spec: Ray needs a driver"),
    ({"script": "a.py", "ray": {}}, "spec: ray is for Ray jobs"),
    (RAY | {"ray": EXTERNAL, "scheduling": {"queue": "a"}}, "spec: an external Ray cluster schedules"),
    ({"trainer": {"averaging": {}}, "runtime": "PyTorch"}, "spec: movielens and averaging run on Ray"),
    ({"interactive": {}, "script": "a.py"}, "spec: a warm cluster has no program"),
    ({"interactive": {}, "spareNodes": 1}, "spec: a warm cluster keeps its pods"),
    ({"interactive": {}, "runtime": "Ray", "ray": EXTERNAL}, "spec: calls cannot reach"),
    ({"image": "a", "restart": {"holdSeconds": 1}}, "spec: restart.holdSeconds needs the agent"),
    ({"command": ["a"], "restart": {"preload": []}}, "spec: restart.preload works with"),
    ({"script": "a.py", "elastic": {"minNodes": 2}}, "spec: nodes must be at least"),
    ({"script": "a.py", "nodes": 3, "elastic": {"minNodes": 2, "multipleOf": 2}}, "spec: nodes must be a multiple"),
    ({"script": "a.py", "elastic": {"minNodes": 1, "multipleOf": 2}}, "spec.elastic: minNodes must be a multiple"),
    ({"image": "a", "spareNodes": 1}, "spec: an image's own entrypoint cannot"),
    ({"script": "a.py", "restart": {"inPlace": False}} | ELASTIC, "spec: elastic and spareNodes go on in"),
    (RAY | {"spareNodes": 1}, "spec: Ray replaces a lost worker"),
    (RAY | {"ray": {"cluster": "KubeRay"}} | ELASTIC, "spec: the workers of a KubeRay"),
    ({"trainer": {"averaging": {}}} | ELASTIC, "spec: movielens and averaging learn"),
    ({"trainer": {"mnist": BATCH | {"batchSize": 1}}}, "spec.trainer.mnist: give either batchSize"),
    ({"trainer": {"modernbert": BATCH | {"accumulationSteps": 2}}}, "spec.trainer.modernbert: give either"),
    ({"trainer": {}}, "spec.trainer: name exactly one"),
    ({"script": "a.py", "code": {}}, "spec.code: give exactly one"),
    (RAY | {"ray": {"cluster": "External"}}, "spec.ray: address and cluster"),
    (RAY | {"ray": {"insecureSkipVerify": True}}, "spec.ray: secretName, insecureSkipVerify"),
    (RAY | {"ray": EXTERNAL | {"secretName": "a"}}, "spec.ray: credentials are only sent"),
    ({"script": "a.py", "volumes": [{"mountPath": "/a"}]}, "spec.volumes.0: give exactly one"),
    ({"script": "a.py", "volumes": [{"mountPath": "a", "claimName": "a"}]}, "spec.volumes.0: mountPath must start"),
]


def manifest(spec):
    return {"apiVersion": "trainyard.dev/v1alpha1", "kind": "TrainingJob", "metadata": {"name": "a"}, "spec": spec}


def models(base=Model):
    return [model for child in base.__subclasses__() for model in (child, *models(child))]


@pytest.mark.parametrize(("spec", "start"), BROKEN)
def test_a_broken_rule_is_named_with_its_place(spec, start):
    with pytest.raises(ValueError, match=f"^{re.escape(start)}"):
        admit(manifest(spec))


def test_every_rule_has_a_case_above():
    """The library lacks Kubernetes' own CEL functions, so a new rule must be seen to work in it."""
    starts = tuple(start.partition(": ")[2] for _, start in BROKEN)
    assert [text for model in models() for text in model.rules.values() if not text.startswith(starts)] == []


def test_a_number_that_is_too_large_for_cel_breaks_no_rule():
    assert admit(manifest({"script": "a.py", "podTemplate": {"a": 2**63}})).spec.pod_template == {"a": 2**63}


def test_rules_on_single_fields_are_left_to_the_cluster():
    files = dict.fromkeys(("a.py", "b.py"), "#" * 2**16)
    assert admit(manifest({"script": "a.py", "code": {"files": files}})).spec.code.files == files
