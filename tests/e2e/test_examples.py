"""Examples and snippets that no test of a feature runs. tests/docs/test_examples.py lists the others."""

import pytest

from tests.docs.pages import snippet
from tests.e2e.job import SMALL, Job, example


@pytest.mark.slow
def test_modernbert_trains_a_tiny_model_with_the_examples_parameters(cluster, namespace, apply, tmp_path):
    from tests.modernbert import tiny

    for file in [*tiny.write_model(tmp_path / "model").iterdir(), *tiny.write_data(tmp_path / "data").iterdir()]:
        cluster.s3.upload_file(file, "datasets", f"{namespace}/{file.relative_to(tmp_path)}")
    spec = example("modernbert", namespace) | {"resources": SMALL}
    spec["trainer"]["modernbert"] |= {name: f"s3://datasets/{namespace}/{name}" for name in ("model", "data")}

    status = apply(**spec).succeeds()
    assert (status["attempt"], status["progress"]["step"]) == (1, spec["trainer"]["modernbert"]["maxSteps"])
    assert cluster.read(f"{spec['checkpoint']['uri']}/model/model.safetensors")


@pytest.mark.slow
def test_the_python_client_submits_follows_and_waits_as_its_page_shows(
    cluster, namespace, tmp_path, monkeypatch, capsys
):
    (tmp_path / "train.py").write_text("import sys; print('given', *sys.argv[1:])")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(snippet("cli").replace('"research"', repr(namespace)), names)
    assert names["status"].phase == "Succeeded", Job(cluster, namespace, names["job"].name).story()
    assert capsys.readouterr().out.count("given --lr 0.01") == 1
