"""The jobs of a soak. Each lane runs its kinds one after another, so that four jobs are always under way."""

import copy
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.e2e.cluster import ROOT
from tests.e2e.job import SMALL
from tests.e2e.ray_jobs import on_ray

LANES = (("script", "doomed"), ("apart", "new-pods"), ("mnist", "dcn"), ("averaging",))
DCN = yaml.safe_load((ROOT / "examples/dcn.yaml").read_text())["spec"]["trainer"]["dcn"]
ROBUST = {"maxFailures": 100}


class Kind(NamedTuple):
    spec: dict
    reference: str | None = None
    """The kind whose undisturbed run gives the weights that this one must end with."""
    ends: str | None = None
    """The reason with which the job must fail or wait, if it cannot succeed."""


def kinds(bucket, plain_image):
    data = {"data": f"s3://{bucket}/dcn/train/_file_list.txt", "evalData": f"s3://{bucket}/dcn/val/_file_list.txt"}
    preload = {"preload": ["torch", "boto3", "trainyard_checkpoint.checkpointer"]}
    script = {
        "image": plain_image,
        "script": "witness.py",
        "code": {"files": {"witness.py": Path(__file__).with_name("witness.py").read_text()}},
        "args": ["200"],
        "processesPerNode": 2,
        "restart": ROBUST | preload,
    }
    others = {"labelSelector": {"matchLabels": {"apart": "true"}}, "topologyKey": "kubernetes.io/hostname"}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [others]}}
    apart = {"podTemplate": {"metadata": {"labels": {"apart": "true"}}, "spec": {"affinity": affinity}}}
    return {
        "script": Kind(script | {"restart": preload | {"maxFailures": 1}}, "script"),
        "apart": Kind(script | apart, "script"),
        "new-pods": Kind(script | {"restart": ROBUST | preload | {"inPlace": False}}, "script"),
        "doomed": Kind(script | {"args": ["200", "50"], "restart": preload}, ends="Exception"),
        "blocked": Kind(script | {"s3": {"secretName": "absent"}}, ends="SecretMissing"),
        "mnist": Kind({"trainer": {"mnist": {"data": "s3://datasets/mnist", "epochs": 20}}}, "mnist"),
        "dcn": Kind({"trainer": {"dcn": DCN | data}}, "dcn"),
        "averaging": Kind({"trainer": {"averaging": {"rounds": 200, "workers": 2}}} | on_ray(), "averaging"),
    }


def spec(kind, uri):
    shared = {
        "nodes": 2,
        "resources": SMALL,
        "checkpoint": {"uri": uri, "everySeconds": 2},
        "s3": {"secretName": "s3"},
        "restart": ROBUST,
        "timeouts": {"progressSeconds": 40 if "ray" in kind.spec else 10, "graceSeconds": 15, "gangSeconds": 20},
    }
    return copy.deepcopy(shared | kind.spec)
