import importlib.util
import re
import sys

import pytest

from tests.local.jobs import manifest, run
from trainyard.api.spec import Spec
from trainyard.api.trainers import Trainer
from trainyard.local import gpus
from trainyard.local.spec import EXTRAS

MNIST = {"mnist": {"data": "digits"}}
EXTERNAL = {"cluster": "External", "address": "https://ray.invalid"}


def refusal(job, folder=None):
    with pytest.raises(ValueError, match=re.compile(r"\A.+\Z")) as refused:
        run(job, folder)
    return str(refused.value)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"script": "a.py", "nodez": 2}, "spec.nodez: unknown field"),
        ({"script": "a.py", "processes_per_node": 2}, "spec.processes_per_node: unknown field"),
        ({"trainer": {"mnist": {"dta": "digits"}}}, "spec.trainer.mnist.dta: unknown field"),
        ({"script": "a.py", "nodes": 0}, "spec.nodes: Input should be greater"),
        ({"script": "a.py", "module": "a"}, "give at most one of trainer"),
        ({}, "nothing to run: give a trainer"),
        ({"trainer": {}}, "name exactly one trainer"),
        ({"trainer": MNIST | {"averaging": {}}}, "name exactly one trainer"),
        ({"trainer": MNIST, "args": []}, "set its parameters under trainer"),
        ({"trainer": MNIST, "runtime": "Ray"}, "leave runtime out"),
        ({"script": "a.py", "ray": {}}, "set runtime to Ray"),
        ({"script": "a.py", "runtime": "Ray", "ray": {"address": "https://ray.invalid"}}, "go together"),
        ({"command": ["true"], "restart": {"preload": ["torch"]}}, "not with a command"),
        ({"script": "a.py", "code": {}}, "exactly one of files"),
        ({"script": "a.py", "code": {"files": {"../a.py": ""}}}, "must be a relative path"),
        ({"script": "a.py", "code": {"files": {"/a.py": ""}}}, "must be a relative path"),
        ({"script": "a.py", "resources": {"limits": {"cpu": "many"}}}, "'many' is not a quantity"),
        ({"script": "a.py", "podTemplate": {"spec": {"volumes": 1}}}, "podTemplate"),
        ({"image": "mine"}, "entrypoint cannot run locally"),
        ({"script": "a.py", "code": {"configMap": "mine"}}, "code.configMap cannot be used locally"),
        ({"script": "a.py", "code": {"uri": "s3://code/a.zip"}}, "code.uri cannot be used locally"),
        ({"script": "a.py", "runtime": "Ray", "ray": EXTERNAL}, "External cannot run locally"),
    ],
)
def test_a_spec_is_refused_in_one_line(spec, words):
    assert words in refusal(manifest(**spec))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"kind": "Job"}, "kind: TrainingJob"),
        ({"nodes": 2}, "nodes: unknown field"),
        ({"metadata": {"name": "My_Job"}}, "lower-case letters"),
        ({"metadata": "job"}, "must be a mapping"),
        ({"spec": None}, "spec: Input should be"),
    ],
)
def test_a_manifest_is_refused_in_one_line(change, words):
    assert words in refusal(manifest(script="a.py") | change)


def test_the_folder_must_exist(tmp_path):
    assert "there is no folder" in refusal(manifest(script="a.py"), tmp_path / "absent")


def test_it_takes_linux(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "needs Linux" in refusal(manifest(script="a.py"))


def test_a_missing_extra_is_named_with_its_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert refusal(manifest(trainer=MNIST)).endswith("-m pip install 'trainyard-operator[trainers]'")
    assert refusal(manifest(script="a.py", runtime="Ray")).endswith("'trainyard-operator[ray]'")
    assert refusal(manifest(script="a.py", pip=["tiny"])).endswith("-m ensurepip")
    assert EXTRAS.keys() == Trainer.model_fields.keys()


def test_too_few_gpus_are_refused_with_the_arithmetic(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2")
    words = refusal(manifest(script="a.py", nodes=2, gpusPerNode=2))
    assert words.startswith("2 nodes x 2 GPUs = 4, but CUDA_VISIBLE_DEVICES shows 3")


def test_gpus_are_counted_by_the_driver_and_a_ray_head_gets_none(monkeypatch, tmp_path):
    listing = tmp_path / "nvidia-smi"
    listing.write_text("#!/bin/sh\necho 'GPU 0: A (UUID: GPU-a)'\necho 'GPU 1: A (UUID: GPU-b)'\n")
    listing.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert gpus.shares(Spec(script="a.py", runtime="Ray", nodes=2, gpus_per_node=1)) == ["", "0", "1"]
    groups = [{"name": "cpu"}, {"name": "gpu", "gpusPerNode": 2}]
    assert gpus.shares(Spec.model_validate({"runtime": "Ray", "ray": {"groups": groups}})) == ["", "", "", "0,1"]
