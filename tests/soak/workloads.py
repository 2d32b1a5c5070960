"""The jobs of a soak. Each lane runs its kinds one after another, so that six jobs are always under way."""

import copy
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.e2e.cluster import ROOT
from tests.e2e.job import SMALL
from tests.e2e.ray_jobs import on_ray

LANES = (
    ("apart", "script", "new-pods", "doomed"),  # the first is slow, so that it lives through the upgrade
    ("elastic", "spare"),
    ("trainer", "mnist", "dcn"),
    ("averaging",),
    ("keeper",),
    ("warm",),
)
WAITING = ("blocked", "crowded")
"""Kinds that can never start. One job of each stays through the whole soak."""
OF_THE_RELEASE = ("apart", "script", "new-pods", "doomed", "averaging")
"""Kinds that may start under the released operator. The others wait for the upgrade."""
ROBUST = {"maxFailures": 100}


def example(name):
    return yaml.safe_load((ROOT / f"examples/{name}.yaml").read_text())["spec"]


DCN = example("dcn")["trainer"]["dcn"]


class Kind(NamedTuple):
    spec: dict
    reference: str | None = None
    """The kind whose undisturbed run gives the weights that this one must end with."""
    ends: str | None = None
    """The reason with which the job must fail or wait, if it cannot succeed."""


def kinds(bucket, plain_image):
    def program(name, *args):
        files = {name: Path(__file__).with_name(name).read_text()}
        return {"image": plain_image, "script": name, "code": {"files": files}, "args": list(map(str, args))}

    data = {"data": f"s3://{bucket}/dcn/train/_file_list.txt", "evalData": f"s3://{bucket}/dcn/val/_file_list.txt"}
    preload = {"preload": ["torch", "boto3", "trainyard_checkpoint.checkpointer"]}
    script = program("witness.py", 200) | {"processesPerNode": 2, "restart": ROBUST | preload}
    dealer = program("dealer.py", 250) | {"restart": ROBUST | preload}
    keeper = program("keeper.py", 8) | {"checkpoint": None}
    trainer = {name: example("hf-trainer")[name] for name in ("script", "code", "args")}
    return {
        "script": Kind(script | {"restart": preload | {"maxFailures": 1}}, "script"),
        "apart": Kind(script | _apart("apart") | _paced(0.5), "script"),
        "new-pods": Kind(script | {"restart": ROBUST | preload | {"inPlace": False}}, "script"),
        "doomed": Kind(script | {"args": ["200", "50"], "restart": preload}, ends="Exception"),
        "dealer": Kind(dealer, "dealer"),
        "elastic": Kind(dealer | _paced(1) | {"nodes": 3, "elastic": {"minNodes": 1}}, "dealer"),
        "spare": Kind(dealer | _paced(0.2) | {"spareNodes": 1}, "dealer"),
        "keeper": Kind(keeper | {"artifacts": {"paths": ["out"], "quietSeconds": 2}}, "keeper"),
        "trainer": Kind(trainer | {"checkpoint": {"automatic": True}}, "trainer"),
        "warm": Kind({"image": plain_image, "interactive": {"idleSeconds": 3600}, "checkpoint": None}),
        "mnist": Kind({"trainer": {"mnist": {"data": "s3://datasets/mnist", "epochs": 20}}}, "mnist"),
        "dcn": Kind({"trainer": {"dcn": DCN | data}}, "dcn"),
        "averaging": Kind({"trainer": {"averaging": {"rounds": 200, "workers": 2}}} | on_ray(), "averaging"),
        "blocked": Kind(script | {"s3": {"secretName": "absent"}}, ends="SecretMissing"),
        "crowded": Kind(keeper | _apart("crowded") | {"nodes": 3, "store": "none"}, ends="GangTimeout"),
    }


def _paced(seconds):
    return {"env": [{"name": "STEP_SECONDS", "value": str(seconds)}]}


def _apart(label):
    """Return the fields that give each of a job's pods a node of its own."""
    others = {"labelSelector": {"matchLabels": {label: "true"}}, "topologyKey": "kubernetes.io/hostname"}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [others]}}
    return {"podTemplate": {"metadata": {"labels": {label: "true"}}, "spec": {"affinity": affinity}}}


def spec(kind, bucket, name):
    shared = {
        "nodes": 2,
        "resources": SMALL,
        "store": f"s3://{bucket}/jobs",
        "s3": {"secretName": "s3"},
        "restart": ROBUST,
        "timeouts": {"progressSeconds": 40 if "ray" in kind.spec else 10, "graceSeconds": 15, "gangSeconds": 20},
    }
    fields = copy.deepcopy(shared | kind.spec)
    if (own := fields.pop("checkpoint", {})) is not None:
        fields["checkpoint"] = {"uri": f"s3://{bucket}/runs/{name}", "everySeconds": 2} | own
    return fields
