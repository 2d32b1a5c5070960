"""Where Ray keeps a script's results. Only Ray's settings are made here, and no Ray is started."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from tests.network import closed_network, quiet_ray
from trainyard_agent.in_rank import import_hooks, ray_storage
from trainyard_agent.in_rank.ray_storage import for_arrow

SCRIPT = """
import json, pyarrow.fs, ray.train, ray.tune
configs = [
    ray.train.RunConfig(),
    ray.train.RunConfig(),
    ray.train.RunConfig(name="named"),
    ray.train.RunConfig(storage_path="/own"),
    ray.train.RunConfig(storage_filesystem=pyarrow.fs.LocalFileSystem()),
    ray.tune.RunConfig(),
    ray.tune.RunConfig(storage_path="/own"),
]
places = [[config.storage_path, config.name and config.name.partition("-20")[0]] for config in configs]
print(json.dumps([*places, [ray.tune.Experiment("old", lambda config: None).storage.storage_fs_path, "old"]]))
"""


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("s3://runs/a", "s3://runs/a"),
        ("S3A://runs/a b%20?#é", "s3://runs/a%20b%2520%3F%23%C3%A9"),
        ("runs/a b", os.path.abspath("runs/a b")),
        ("hdfs://name:8020/a", "hdfs://name:8020/a"),
    ],
)
def test_a_location_is_written_as_arrow_reads_it(uri, expected):
    assert for_arrow(uri) == expected


def places(folder, uri):
    (folder / "train.py").write_text(SCRIPT)
    job = {"TRAINYARD_JOB": "job", "TRAINYARD_JOB_UID": "abcdef01-2345", "TRAINYARD_RAY_WORKERS": "2"}
    environment = quiet_ray(folder) | job | {"TRAINYARD_CHECKPOINT_URI": uri}
    words = [sys.executable, "-m", "trainyard_agent.in_rank.run_program", "script", "train.py"]
    with closed_network() as inside:
        done = subprocess.run([*inside, *words], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_a_run_config_gets_checkpoint_uri_and_a_name_unless_it_has_its_own(monkeypatch):
    @dataclass
    class RunConfig:
        name: object = None
        storage_path: object = None
        storage_filesystem: object = None

        def __post_init__(self):
            self.storage_path = self.storage_path or "ray_results"

    job = {"TRAINYARD_JOB": "job", "TRAINYARD_JOB_UID": "abcdef01-2345", "TRAINYARD_CHECKPOINT_URI": "s3://runs"}
    monkeypatch.setattr(os, "environ", job)
    monkeypatch.setattr(ray_storage, "_storage_path", lambda: "s3://runs")
    patches = {}
    monkeypatch.setattr(import_hooks, "on_import", patches.__setitem__)
    ray_storage.set_default()
    patches["ray.train.v2.api.config"](SimpleNamespace(RunConfig=RunConfig))
    configs = [RunConfig(), RunConfig(), RunConfig(name="named"), RunConfig(storage_path="/own")]
    assert [(config.storage_path, config.name) for config in configs] == [
        ("s3://runs", "job-abcdef01-1"),
        ("s3://runs", "job-abcdef01-2"),
        ("s3://runs", "named"),
        ("/own", None),
    ]


@pytest.mark.slow
def test_checkpoint_uri_is_the_default_and_a_scripts_own_values_win(tmp_path):
    runs, home = str(tmp_path / "runs"), str(tmp_path / "ray_results")
    assert places(tmp_path, "runs")[0] == [
        [runs, "job-abcdef01-1"],
        [runs, "job-abcdef01-2"],
        [runs, "named"],
        ["/own", "ray_train_run"],
        [home, "ray_train_run"],
        [runs, None],
        ["/own", None],
        [runs, "old"],
    ]


@pytest.mark.slow
def test_a_location_that_ray_cannot_write_to_leaves_rays_own_default(tmp_path):
    found, said = places(tmp_path, "train.py/runs")
    assert {path for path, _ in found} == {str(tmp_path / "ray_results"), "/own"}
    assert said.count("Ray cannot write to checkpoint.uri") == 1
