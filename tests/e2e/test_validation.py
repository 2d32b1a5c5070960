"""What the API server refuses at apply."""

import json

import pytest

from tests.docs.manifests import as_job, of_kind
from tests.e2e.cluster import ROOT, kubectl
from tests.e2e.job import manifest

MNIST = {"mnist": {"data": "s3://datasets/mnist"}}
AVERAGING = {"averaging": {}}
EXTERNAL = {"cluster": "External", "address": "https://ray", "secretName": "ray"}


def dry_run(body):
    return kubectl("apply", "--dry-run=server", "-n", "default", "-f", "-", given=json.dumps(body), check=False)


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"script": "a.py", "nodez": 2}, 'unknown field "spec.nodez"'),
        ({"trainer": {"mnist": {"data": "/d", "epoch": 2}}}, 'unknown field "spec.trainer.mnist.epoch"'),
        ({"script": "a.py", "module": "a"}, "at most one of trainer, script, module and command"),
        ({"script": "a.py", "nodes": 0}, "should be greater than or equal to 1"),
        ({}, "nothing to run"),
        ({"trainer": {}}, "name exactly one trainer"),
        ({"trainer": MNIST, "args": ["x"]}, "a trainer takes no args"),
        ({"script": "a.py", "code": {"files": {"/a.py": ""}}}, "relative path"),
        ({"script": "a", "code": {"files": {"a": "é" * 16384, "b": "é" * 16384, "c": "."}}}, "more than 64 KiB"),
        ({"script": "a.py", "checkpoint": {"uri": "s3://id:key@runs/a"}}, "must not hold a password"),
        ({"script": "a.py", "volumes": [{"mountPath": "/a"}]}, "exactly one of claimName and configMap"),
        ({"command": ["sh"], "restart": {"preload": ["torch"]}}, "not with a command"),
        ({"image": "a", "timeouts": {"progressSeconds": 9}}, "needs the agent"),
        ({"script": "a.py", "sharedMemory": "2 GB"}, "spec.sharedMemory"),
        ({"image": "a", "elastic": {"minNodes": 1}}, "give the entrypoint as command"),
        ({"image": "a", "spareNodes": 1}, "give the entrypoint as command"),
        ({"script": "a.py", "elastic": {"minNodes": 2}}, "nodes must be at least elastic.minNodes"),
        ({"script": "a.py", "nodes": 3, "elastic": {"minNodes": 2, "multipleOf": 2}}, "nodes must be a multiple"),
        ({"script": "a.py", "nodes": 4, "elastic": {"minNodes": 1, "multipleOf": 2}}, "minNodes must be a multiple"),
        ({"script": "a.py", "spareNodes": 1, "restart": {"inPlace": False}}, "leave restart.inPlace out"),
        ({"script": "a.py", "runtime": "Ray", "spareNodes": 1}, "leave spareNodes out"),
        ({"script": "a.py", "runtime": "Ray", "ray": EXTERNAL, "elastic": {"minNodes": 1}}, "use ray.cluster: Pods"),
        ({"trainer": AVERAGING, "elastic": {"minNodes": 1}}, "leave elastic out"),
        ({"trainer": {"dcn": {"data": "/d", "batchSize": 1, "globalBatchSize": 2}}}, "batchSize or globalBatchSize"),
        ({"script": "a.py", "code": {}}, "exactly one of files, configMap and uri"),
        ({"script": "a.py", "code": {"uri": "https://host/code.zip"}}, "spec.code.uri"),
        ({"image": "a", "pip": ["six"]}, "need the agent"),
        ({"image": "a", "runtime": "Ray"}, "Ray needs a driver"),
        ({"script": "a.py", "ray": {}}, "set runtime to Ray"),
        ({"trainer": MNIST, "runtime": "Ray"}, "leave runtime out"),
        ({"trainer": AVERAGING, "runtime": "PyTorch"}, "leave runtime out"),
        ({"trainer": AVERAGING, "ray": {"cluster": "External"}}, "address and cluster: External go together"),
        ({"trainer": AVERAGING, "ray": {"secretName": "ray"}}, "are for cluster: External"),
        ({"trainer": AVERAGING, "ray": EXTERNAL | {"address": "http://ray"}}, "only sent to an https:// address"),
        ({"trainer": AVERAGING, "ray": EXTERNAL | {"address": "https://a:b@ray"}}, "must not hold a password"),
        ({"script": "a.py", "pip": ["--index-url https://a:b@index/"]}, "must not hold a password"),
    ],
)
def test_a_bad_spec_is_refused(spec, words):
    done = dry_run(manifest("bad", spec))
    assert done.returncode
    assert words in done.stderr


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("name", ["a.b", "1st", "x" * 51])
def test_a_name_that_cannot_be_a_host_name_is_refused(name):
    assert "the name becomes part of host names" in dry_run(manifest(name, {"script": "a.py"})).stderr


def test_every_example_is_accepted(namespace):
    accepted = kubectl("create", "--dry-run=server", "-n", namespace, "-f", ROOT / "examples")
    assert accepted.count("trainingjob") == len(list((ROOT / "examples").glob("*.yaml")))


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("block", of_kind("job", "fields"), ids=str)
def test_every_job_in_the_docs_is_accepted(block):
    job = as_job(block)
    done = dry_run(job | {"metadata": job["metadata"] | {"name": "from-the-docs"}})  # the demo's job may exist
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "edit",
    [
        {"nodes": 2},
        {"args": ["added"]},
        {"env": None},
        {"podTemplate": {"spec": {"priorityClassName": "other"}}},
        {"restart": {"preload": ["os"]}},
    ],
    ids=["changed", "added", "removed", "template", "nested"],
)
def test_an_edit_is_refused_until_the_job_is_suspended(apply, edit):
    template = {"spec": {"nodeSelector": {"no": "node"}}}
    job = apply(script="a.py", env=[{"name": "A", "value": "1"}], podTemplate=template)
    patch = json.dumps({"spec": edit})
    done = kubectl("patch", "tj", job.name, "-n", job.namespace, "--type=merge", "-p", patch, check=False)
    assert f"spec.{next(iter(edit))}" in done.stderr
    assert "set suspend to true first" in done.stderr

    job.edit(timeouts={"activeSeconds": 600}, restart={"maxFailures": 9}, ttlSecondsAfterFinished=600, suspend=True)
    job.edit(**edit)


@pytest.mark.parametrize(
    ("edit", "field"),
    [({"trainer": {"averaging": None} | MNIST}, "runtime"), ({"ray": {"cluster": "KubeRay"}}, "ray.cluster")],
)
def test_not_even_a_suspended_job_changes_its_kind_of_cluster(apply, edit, field):
    job = apply(trainer=AVERAGING, suspend=True)
    job.edit(runtime="Ray")  # the trainer implies Ray, so this changes nothing
    job.edit(runtime=None)
    with pytest.raises(AssertionError, match=f"spec.{field}.*delete the job and apply it again"):
        job.edit(**edit)
