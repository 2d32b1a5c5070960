"""No example goes untried."""

import ast
import random

import pytest
import yaml

from tests.docs.pages import ROOT
from tests.local.jobs import run
from trainyard.client.manifests.checking import check

EXAMPLES = {file.stem: yaml.safe_load(file.read_text()) for file in sorted((ROOT / "examples").glob("*.yaml"))}
NEED_GPUS = {"dcn-gpus", "dlrm-gpus", "fsdp", "gpus", "modernbert-gpus"}
RUN_BY = {
    "averaging": "test_ray_trainers.py::test_an_example_succeeds",
    "averaging-external": "test_ray_external.py::test_the_averaging_example_runs_and_three_mistakes_have_three_causes",
    "checkpoints": "test_own_code.py::test_the_example_succeeds",
    "dcn": "test_trainers.py::test_dcn_on_s3",
    "dlrm": "test_trainers.py::test_dlrm_on_hdfs",
    "elastic": "test_size.py::test_kubectl_scale_shrinks_and_grows_a_job_which_trains_as_one_process_would",
    "hf-trainer": "test_frameworks.py::test_the_example_saves_on_an_eviction_and_goes_on_from_there",
    "lightning": "test_frameworks.py::test_the_example_saves_on_an_eviction_and_goes_on_from_there",
    "mnist": "test_mnist.py::test_the_example_trains_on_two_nodes_and_shows_its_result",
    "modernbert": "test_examples.py::test_modernbert_trains_a_tiny_model_with_the_examples_parameters",
    "movielens": "test_ray_trainers.py::test_the_movielens_example_learns_with_one_cpu_for_each_worker",
    "ray-script": "test_ray_trainers.py::test_an_example_succeeds",
    "script": "test_own_code.py::test_the_example_succeeds",
}


def test_each_example_is_run_or_needs_gpus():
    assert {name for name, job in EXAMPLES.items() if job["spec"].get("gpusPerNode")} == NEED_GPUS
    assert EXAMPLES.keys() - NEED_GPUS == RUN_BY.keys()


@pytest.mark.parametrize("name", RUN_BY)
def test_the_cluster_test_exists_and_names_its_example(name):
    file, _, test = RUN_BY[name].partition("::")
    module = ast.parse((ROOT / "tests/e2e" / file).read_text())
    (function,) = (node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == test)
    assert name in ast.unparse(function)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_valid_and_named_as_its_file(name):
    check(EXAMPLES[name]["spec"], strict=True)
    assert EXAMPLES[name]["metadata"]["name"] == name


@pytest.mark.slow
def test_the_fsdp_script_trains_a_tiny_model_on_cpus_and_resumes_at_another_size(tmp_path):
    tokens = random.Random(0).choices(range(32000), k=1000)
    (tmp_path / "tokens.bin").write_bytes(b"".join(token.to_bytes(2, "little") for token in tokens))
    example = EXAMPLES["fsdp"]

    def train(nodes, steps):
        args = [f"--tokens={tmp_path}/tokens.bin", f"--steps={steps}", "--layers=1", "--width=128", "--length=8"]
        spec = {name: example["spec"][name] for name in ("script", "code")} | {"nodes": nodes, "args": args}
        spec |= {"checkpoint": {"uri": f"{tmp_path}/run"}, "restart": example["spec"]["restart"] | {"maxFailures": 0}}
        result = run(example | {"spec": spec}, tmp_path)
        assert result.status.phase == "Succeeded", result.log
        return result.status

    assert train(nodes=2, steps=2).checkpoint.step == 2
    resumed = train(nodes=1, steps=3)
    assert (resumed.resumed_from.step, resumed.progress.step) == (2, 3)
    assert 9 < float(resumed.progress.metrics["loss"]) < 12  # near ln 32,000
