import json
import os
import random
import subprocess
import sys

import pytest
import yaml

from trainyard_agent.supervisor.launch import expand

HEAD = "apiVersion: trainyard.dev/v1alpha1\nkind: TrainingJob\nmetadata: {name: given}\n"
ODD = ["a b", 'it\'s "so"', "$(HOME)", "$$", "$", "", "学習率", "--nodes", "--", "1e-3", "y"]


@pytest.fixture
def spec(trainyard):
    def spec(*words):
        done = trainyard("submit", "--dry-run", *words)
        assert done.code == 0, done.err
        return list(yaml.safe_load_all(done.out))[-1]["spec"]

    return spec


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--nodes 2 --gpus 0 --processes-per-node 3", {"nodes": 2, "gpusPerNode": 0, "processesPerNode": 3}),
        ("--memory 2Gi", {"resources": {"requests": {"memory": "2Gi"}, "limits": {"memory": "2Gi"}}}),
        ("--cpu 500m --runtime ray", {"resources": {"requests": {"cpu": "500m"}}, "runtime": "Ray"}),
        ("-e A=1 -e A=b=$(C)", {"env": [{"name": "A", "value": "b=$$(C)"}]}),
        ("--secret a", {"envFrom": [{"secretRef": {"name": "a"}}]}),
        ("-v data:/d:ro", {"volumes": [{"claimName": "data", "mountPath": "/d", "readOnly": True}]}),
        ("-v configmap/c:/c", {"volumes": [{"configMap": "c", "mountPath": "/c"}]}),
        ("--pip a>1,<2 --pip -r ./requirements.txt", {"pip": ["a>1,<2", "-r requirements.txt"]}),
        ("--preload a,b --max-failures 0", {"restart": {"preload": ["a", "b"], "maxFailures": 0}}),
        ("--image i --image-user --image-entrypoint", {"useImageUser": True, "useImageEntrypoint": True}),
        ("--queue q", {"scheduling": {"queue": "q"}}),
        ("--name n --sync-secrets aws,huggingface", {"s3": {"secretName": "n-aws"}}),
    ],
)
def test_flags(spec, project, flags, expected):
    (project / "requirements.txt").touch()
    assert expected.items() <= spec("train.py", *flags.split()).items()


def test_arguments_survive_the_agents_expansion(spec):
    assert [expand(word, {"HOME": "/"}) for word in spec("train.py", "--", *ODD)["args"]] == ODD


def test_modules_commands_and_scripts_elsewhere(spec, project):
    assert spec("-m", "a.b", "--no-code", "--", "x") == {"module": "a.b", "args": ["x"]}
    assert spec("--command", "--no-code", "--", "sh", "-c", "$A") == {"command": ["sh", "-c", "$$A"]}
    (project / "src").mkdir()
    (project / "src/a b.py").touch()
    assert spec(project / "src/a b.py")["script"] == "src/a b.py"
    assert spec("src/a b.py", "--folder", "src")["script"] == "a b.py"
    os.chdir(project / "src")
    assert spec("../train.py")["script"] == "train.py"


@pytest.mark.parametrize(
    ("given", "flags", "packed"),
    [
        ("{script: train.py}", [], True),
        ("{script: train.py}", ["--image", "mine"], True),
        ("{script: train.py}", ["--no-code"], False),
        ("{script: train.py, image: mine}", [], False),
        ("{script: train.py, image: mine}", ["--folder", "."], True),
        ("{script: /data/train.py}", [], False),
        ("{script: train.py, code: {files: {train.py: x}}}", [], False),
        ("{module: a}", [], False),
    ],
)
def test_when_a_manifest_takes_the_folder(spec, project, given, flags, packed):
    (project / "job.yaml").write_text(f"{HEAD}spec: {given}")
    assert ("configMap" in spec("-f", "job.yaml", *flags).get("code", {})) == packed


def test_remarks_on_the_folder(trainyard, project):
    for name in (".env", ".env.example", "requirements.txt"):
        (project / name).touch()
    (project / "data").symlink_to(project.parent / "home")
    packed, link, secret, requirements = trainyard("submit", "train.py", "--dry-run").err.splitlines()
    assert packed.startswith("Packed 4 files")
    assert "data (a link out of the folder)" in link
    assert "secrets: .env. " in secret
    assert "-r requirements.txt" in requirements


def test_a_large_folder_goes_beside_the_checkpoints_or_nowhere(trainyard, spec, project):
    (project / "weights.pt").write_bytes(random.Random(0).randbytes(1_100_000))
    assert "weights.pt (1.0 MiB)" in trainyard("submit", "train.py", "--dry-run").complaint
    assert spec("train.py", "--checkpoint", "s3://b/me/run/")["code"]["uri"].startswith("s3://b/me/trainyard-code/")
    assert spec("train.py", "--checkpoint", "s3://b")["code"]["uri"].startswith("s3://b/trainyard-code/")
    os.truncate(project / "weights.pt", 2**40)
    assert "1.0 GiB at most" in trainyard("submit", "train.py", "--dry-run", "--code-store", "s3://b").complaint


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("train.py", "no cluster is configured"),
        ("absent.py", "there is no file absent.py"),
        ("job.yaml", "submit it with -f job.yaml"),
        ("--nodes 2", "nothing to run"),
        ("train.py --nodes 0", "spec.nodes"),
        ("train.py --memory 4GB", "not a quantity"),
        ("train.py --memory 16", "give a unit"),
        ("train.py -v ./data:/data", "give CLAIM:/PATH"),
        ("train.py -e UNSET_HERE", "give NAME=VALUE"),
        ("train.py --resume-if out/a", "go together"),
        ("train.py --resume-if out/a --resume-arg=-r", "add --artifacts"),
        ("train.py --auto-resume", "add --checkpoint URI"),
        ("train.py --checkpoint /a --checkpoint-every often", "such as 90s"),
        ("train.py --local -d", "do not go together"),
        ("train.py --dry-run --sync-secrets gcp", "choose from aws and huggingface"),
        ("train.py --dry-run -r absent.txt", "there is no absent.txt"),
        ("train.py -- \udcff", "not UTF-8"),
        ("ignored.py --dry-run", "Add !ignored.py to .trainyardignore"),
        ("-f absent.yaml", "cannot read absent.yaml"),
        ("train.py --dry-run --name My_Job", "lower-case letters"),
        ("train.py --dry-run --name job-", "must end with a letter or a digit"),
        (f"train.py --dry-run --name {'a' * 51}", "at most 50"),
        ("--command --dry-run --preload torch -- true", "not with a command"),
        ("-f job.yaml train.py", "not both"),
        ("-f job.yaml --dry-run", "spec.node: there is no such field"),
    ],
)
def test_mistakes_get_one_line(trainyard, project, words, said):
    (project / "job.yaml").write_text(HEAD + "spec: {module: a, node: 2}")
    (project / "ignored.py").touch()
    (project / ".gitignore").write_text("ignored.py")
    assert said in trainyard("submit", *words.split()).complaint


def test_local_runs_end_with_the_jobs_result(trainyard, project):
    done = trainyard("submit", "train.py", "--local", "--", *ODD)
    assert (done.code, done.out) == (0, f"[rank 0] {ODD}\n")
    (project / "train.py").write_text("1 / 0")
    done = trainyard("submit", "train.py", "--local", "--max-failures", 0, "-o", "json")
    assert (done.code, json.loads(done.out)["status"]["reason"]) == (1, "Exception")


def test_import_names_what_it_leaves(trainyard, project):
    pod = {"spec": {"containers": [{"name": "pytorch", "image": "mine", "command": ["python", "a.py"]}]}}
    spec = {"pytorchReplicaSpecs": {"Master": {"replicas": 1, "template": pod}}, "novelty": 1}
    job = {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "old"}, "spec": spec}
    (project / "old.yaml").write_text(yaml.safe_dump_all([{"kind": "Service", "metadata": {"name": "s"}}, job]))
    done = trainyard("import", "old.yaml")
    assert (done.code, yaml.safe_load(done.out)["kind"]) == (0, "TrainingJob")
    assert "Service s: skipped" in done.err
    assert "spec.novelty" in done.err


def test_help_imports_nothing_heavy():
    heavy = {"torch", "kubernetes", "trainyard.api", "boto3", "rich", "yaml"}
    code = "import atexit, sys, trainyard.cli as c; atexit.register(lambda: print(*sys.modules)); c.main()"
    printed = subprocess.check_output([sys.executable, "-c", code, "submit", "--help"], text=True)
    assert not heavy & set(printed.splitlines()[-1].split())


@pytest.mark.parametrize("words", ["submit -n=team -o=json", "-n=team -o json submit", "-ojson -nteam submit"])
def test_flags_are_written_as_for_kubectl(trainyard, words):
    done = trainyard(*words.split(), "train.py", "--no-code", "--dry-run", "--", "-n=1")
    job = json.loads(done.out)
    assert (job["metadata"]["namespace"], job["spec"]["args"]) == ("team", ["-n=1"])


@pytest.mark.slow
def test_every_file_is_submitted_and_the_result_is_one_document(trainyard, project):
    for name in "ab":
        (project / name).write_text(HEAD.replace("given", name) + "spec: {script: train.py}")
    done = trainyard("submit", "-f", "a", "-f", "b", "--local", "-o", "json")
    assert [job["metadata"]["name"] for job in json.loads(done.out)["items"]] == ["a", "b"]
    assert "only one" in trainyard("submit", "-f", "a", "-f", "b", "--name", "c").complaint


def test_the_advice_for_a_script_in_an_ignored_folder_works(trainyard, spec, project):
    (project / "scratch").mkdir()
    (project / "scratch/a.py").touch()
    (project / ".gitignore").write_text("scratch/")
    assert "Add !scratch/ to" in trainyard("submit", "scratch/a.py", "--dry-run").complaint
    (project / ".trainyardignore").write_text("!scratch/")
    assert spec("scratch/a.py")["script"] == "scratch/a.py"


@pytest.mark.parametrize("flags", ["--dry-run", pytest.param("--local", marks=pytest.mark.slow), "--dry-run --local"])
def test_ignored_data_is_named(trainyard, project, flags):
    (project / "data").mkdir()
    (project / "data/train.bin").write_bytes(bytes(2048))
    (project / ".gitignore").write_text("data/")
    done = trainyard("submit", "train.py", *flags.split())
    assert done.code == 0
    assert done.err.count("data/ (2.0 KiB). To include data/, add the line !data/ to .trainyardignore\n") == 1
