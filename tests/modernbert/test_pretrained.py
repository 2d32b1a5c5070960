"""Models from a folder, and from a stand-in for the hub."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants
from safetensors.torch import load_file, save_file

from tests.modernbert import tiny
from tests.storage.failures import fails
from trainyard_trainers.loop.fingerprint import describe_weights
from trainyard_trainers.modernbert.pretrained import load_pretrained

COMMIT, TOKEN = "a" * 40, "hf_test_token"


class Hub(BaseHTTPRequestHandler):
    """Serves one model, team/gated, to the holder of the token."""

    def do_GET(self):
        path, files = self.path.partition("?")[0], self.server.files
        if "/team/gated" not in path:
            return self.answer(404, error="RepoNotFound")
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer(401, error="GatedRepo")
        if "/resolve/" in path:
            return self.answer(200, files[path.rpartition("/")[2]])
        tree = [{"type": "file", "path": name, "size": len(files[name]), "oid": etag(files[name])} for name in files]
        facts = {"id": "team/gated", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
        return self.answer(200, json.dumps(tree if "/tree/" in path else facts).encode())

    do_HEAD = do_GET

    def answer(self, status, body=b"", error=""):
        self.send_response(status)
        headers = {"Content-Length": len(body), "ETag": etag(body), "X-Repo-Commit": COMMIT, "X-Error-Code": error}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)


def etag(content):
    return hashlib.sha1(content).hexdigest()


@pytest.fixture
def hub(model, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {path.name: path.read_bytes() for path in model.iterdir()}
        endpoint = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_TOKEN_PATH": str(tmp_path / "token"),
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_OFFLINE": False,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.delenv("HF_TOKEN", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_gated_model_needs_the_token_and_then_outlasts_the_hub(hub, model, monkeypatch):
    with fails("ModelAccessDenied", "team/gated is gated", "huggingFace.secretName"):
        load_pretrained("team/gated")
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    with fails("ModelAccessDenied", "Accept its terms", hiding=["hf_wrong"]):
        load_pretrained("team/gated")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    expected = describe_weights(load_pretrained(str(model)).model)
    assert describe_weights(load_pretrained("team/gated").model) == expected
    hub.shutdown()
    hub.server_close()
    assert describe_weights(load_pretrained("team/gated").model) == expected


def test_a_missing_model_and_an_unreachable_hub_differ(hub):
    with fails("ModelNotFound", "team/typo"):
        load_pretrained("team/typo")
    hub.shutdown()
    hub.server_close()
    with fails("ModelUnreachable", "team/typo", "S3", retry=True):
        load_pretrained("team/typo")


def configure(folder, name="config.json", **settings):
    (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | settings))


def drop_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["model.final_norm.weight"]
    save_file({name: weight.clone() for name, weight in weights.items()}, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "reason", "message"),
    [
        (shutil.rmtree, "ModelNotFound", "no config.json"),
        (lambda folder: (folder / "model.safetensors").unlink(), "ModelNotFound", "no model.safetensors"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "InvalidModel", "cannot be loaded"),
        (lambda folder: configure(folder, model_type="llama"), "InvalidModel", "model_type llama"),
        (lambda folder: tiny.tokenizer([*tiny.WORDS, "z"]).save_pretrained(folder), "InvalidModel", "54 tokens"),
        (lambda folder: configure(folder, num_hidden_layers=1001), "InvalidModel", "over 1,000 layers"),
        (lambda folder: configure(folder, num_labels=1_000_001), "InvalidModel", "1,000,000 labels"),
        (lambda folder: configure(folder, vocab_size=2**31), "InvalidModel", "describes more weights"),
        (drop_a_weight, "InvalidModel", "model.final_norm.weight"),
    ],
)
def test_a_faulty_model_is_named(damage, reason, message, tmp_path):
    damage(tiny.write_model(tmp_path))
    with fails(reason, tmp_path, message):
        load_pretrained(str(tmp_path))


def test_a_models_own_code_is_not_run(tmp_path):
    tiny.write_model(tmp_path)
    (tmp_path / "own.py").write_text("raise SystemExit('it ran')")
    configure(tmp_path, auto_map={"AutoConfig": "own.Config", "AutoModelForMaskedLM": "own.Model"})
    configure(tmp_path, "tokenizer_config.json", auto_map={"AutoTokenizer": [None, "own.Tokenizer"]})
    assert type(load_pretrained(str(tmp_path)).model).__module__.startswith("transformers.models")
