"""A Kubeflow runtime becomes a template, and a TrainJob beside it a job that names the template."""

import pytest
import yaml

from tests.importing.documents import FULL, assert_names, assert_valid, pod, replicated_job, runtime, train_job
from tests.runtimes.jobs import mounted_at, named, pod_of
from trainyard.api import templating
from trainyard.api.spec import Spec
from trainyard.cli.import_ import import_jobs
from trainyard.client import TrainyardError
from trainyard.client.importing import convert, convert_all

QUEUE = "kueue.x-k8s.io/queue-name"
DATA = {"name": "data", "mountPath": "/data"}


def gpus(count, name="nvidia.com/gpu"):
    return {"limits": {name: count}}


def claim(name):
    return {"name": "data", "persistentVolumeClaim": {"claimName": name}}


def node(spec=None, **container):
    return pod("node", spec, **container)


def job(patch=None, target="node", reference=None, **trainer):
    patches = {"podTemplateOverrides": [{"targetJobs": [{"name": target}], "spec": patch}]} if patch else {}
    return train_job(runtimeRef={"name": "base"} | (reference or {}), trainer=trainer, **patches)


def inside(namespace, document):
    return document | {"metadata": document["metadata"] | {"namespace": namespace}}


def together(*documents):
    results = [result for _, result in convert_all(documents)]
    for result in results:
        if isinstance(result, ValueError):
            raise result
        assert_valid(result.manifest)
    return results


def pod_with_template(*documents):
    template, converted = together(*documents)
    own = Spec.model_validate(converted.manifest["spec"])
    return pod_of(**templating.merged_fields(own, template.manifest["spec"])), converted


@pytest.mark.parametrize(
    ("document", "fields", "paths"),
    [
        (runtime(mlPolicy={"torch": {}}), {"image": "team/model:1"}, []),
        (runtime(mlPolicy={"torch": {"numProcPerNode": "auto"}}), {"processesPerNode": None}, []),
        (runtime(mlPolicy={"torch": {"elasticPolicy": {"minNodes": 1}}}), {}, ["elasticPolicy"]),
        (runtime(mlPolicy={"jax": {}}), {}, ["mlPolicy.jax"]),
        (runtime(podGroupPolicy={"coscheduling": {}}), {"scheduling": {"gang": "Coscheduling"}}, []),
        (runtime(job_set={"metadata": {"labels": {QUEUE: "day"}}}), {"scheduling": {"queue": "day"}}, []),
        (runtime(node({"schedulerName": "volcano"})), {"scheduling": None, "podTemplate": None}, ["schedulerName"]),
        (runtime(node(volumeMounts=[DATA])), {"volumes": None, "podTemplate": None}, ["volumeMounts[0]"]),
        (
            runtime(node(env=[{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "jobset.sigs.k8s.io/x"}}}])),
            {},
            ["env[0]"],
        ),
        (
            runtime(jobs=[replicated_job("node", node()), replicated_job("main", node(image="b"), "trainer")]),
            {"image": "b"},
            ["replicatedJobs[0]"],
        ),
        (inside("lab", runtime()), {}, ["metadata.namespace"]),
    ],
)
def test_a_runtimes_field_is_carried_over_or_named(document, fields, paths):
    [converted] = together(document)
    assert {key: converted.manifest["spec"].get(key) for key in fields} == fields
    assert_names(converted, paths)


def test_a_template_keeps_its_name_and_says_where_it_came_from():
    converted = convert(FULL["TrainingRuntime"])
    assert converted.manifest["metadata"] == {"name": "tuning-1.5b", "namespace": "lab"}
    assert "TrainingRuntime tuning-1.5b" in converted.manifest["description"]
    assert not converted.notes


def test_a_job_alone_needs_no_template_and_is_told_how_to_get_one():
    converted = convert(job(image="mine"))
    assert converted.manifest["spec"] == {"image": "mine"}
    assert "import the runtime in the same file to get a template" in converted.dropped[0]


SIZED = runtime(node(command=["python", "a.py"], args=["-v"]), mlPolicy={"numNodes": 4})
TWO_RANKS = runtime(node(resources=gpus(8, "amd.com/gpu")), mlPolicy={"torch": {"numProcPerNode": 2}})


@pytest.mark.parametrize(
    ("base", "document", "spec"),
    [
        (runtime(), job(), {}),
        (SIZED, train_job(runtimeRef={"name": "base"}, trainer=None), {"nodes": 4, "script": "a.py", "args": ["-v"]}),
        (SIZED, job(numNodes=2, args=["-q"]), {"nodes": 2, "script": "a.py", "args": ["-q"]}),
        (SIZED, job(command=["run"]), {"nodes": 4, "command": ["run"], "args": ["-v"]}),
        (SIZED, job(command=["run"], args=[]), {"nodes": 4, "command": ["run"]}),
        (runtime(node({"terminationGracePeriodSeconds": 9})), job(), {"timeouts": {"graceSeconds": 9}}),
        (
            runtime(node({"terminationGracePeriodSeconds": 9})),
            job({"terminationGracePeriodSeconds": 7}),
            {"timeouts": {"graceSeconds": 7}},
        ),
        (runtime(node(resources=gpus(2))), job(command=["python", "a.py"]), {"command": ["python", "a.py"]}),
        (
            runtime(node(env=[{"name": "PET_TEE", "value": "3"}])),
            job(command=["torchrun", "a.py"]),
            {"command": ["torchrun", "a.py"]},
        ),
        (runtime(node(resources=gpus(2))), job(resourcesPerNode=gpus(0)), {"gpusPerNode": 0}),
        (
            TWO_RANKS,
            job(resourcesPerNode=gpus(4)),
            {"gpusPerNode": 4, "gpuResource": "nvidia.com/gpu", "processesPerNode": 2},
        ),
        (
            runtime(jobs=[replicated_job("main", node(), "trainer")]),
            job({"nodeSelector": {"a": "b"}}, target="main"),
            {"nodeSelector": {"a": "b"}},
        ),
    ],
)
def test_a_job_holds_what_its_template_cannot(base, document, spec):
    _, converted = together(document, base)
    assert (converted.manifest["spec"], converted.dropped) == ({"template": "base"} | spec, [])


def test_a_job_gets_the_command_of_mpis_launcher_and_not_its_ssh_server():
    _, converted = together(FULL["TrainingRuntime"], job(reference={"name": "tuning-1.5b", "kind": "TrainingRuntime"}))
    assert converted.manifest["spec"]["command"] == ["start"]
    assert "the runtime is for mpi" in converted.dropped[0]


@pytest.mark.parametrize(
    ("base", "document", "found"),
    [
        (runtime(), inside("lab", job(image="a")), True),
        (runtime(), job(image="a", reference={"name": "other"}), False),
        (runtime(), job(image="a", reference={"apiGroup": "other.example"}), False),
        (runtime(), job(image="a", reference={"kind": "TrainingRuntime"}), False),
        (runtime(kind="TrainingRuntime"), job(image="a"), False),
        *(
            (inside(there, runtime(kind="TrainingRuntime")), inside(here, namespaced), found)
            for namespaced in [job(image="a", reference={"kind": "TrainingRuntime"})]
            for there, here, found in [("a", "a", True), ("a", "b", False), (None, "b", True), ("a", None, True)]
        ),
    ],
)
def test_a_job_names_only_the_runtime_that_it_refers_to(base, document, found):
    assert ("template" in together(base, document)[1].manifest["spec"]) == found


def test_runtimes_of_one_name_and_both_scopes_stay_apart():
    own, shared, converted = together(runtime(), job(), runtime(kind="TrainingRuntime"))
    assert [each.manifest["metadata"]["name"] for each in (own, shared)] == ["base", "base-cluster"]
    assert converted.manifest["spec"]["template"] == "base-cluster"


SIDECAR = {"initContainers": [{"name": "fetch", "image": "fetch:1", "volumeMounts": [DATA]}]}


@pytest.mark.parametrize("others", [{}, SIDECAR, {"volumes": []}], ids=["typed", "in podTemplate", "only mounted"])
def test_a_job_replaces_a_volume_of_its_runtime_by_name(others):
    base = runtime(node({"volumes": [claim("shared")]} | others, volumeMounts=[DATA]))
    built, converted = pod_with_template(base, job({"volumes": [claim("mine")]}))
    assert mounted_at(built, "/data")["persistentVolumeClaim"]["claimName"] == "mine"
    assert "shared" not in str(built["spec"]["volumes"])
    assert not converted.dropped


@pytest.mark.parametrize("others", [{}, SIDECAR], ids=["typed", "in podTemplate"])
def test_a_job_mounts_a_volume_of_its_runtime_elsewhere(others):
    base = runtime(node({"volumes": [claim("shared")]} | others, volumeMounts=[DATA]))
    mount = {"containers": [{"name": "node", "volumeMounts": [DATA | {"mountPath": "/more"}]}]}
    built, _ = pod_with_template(base, job(mount))
    assert mounted_at(built, "/more") == mounted_at(built, "/data")


def test_a_job_changes_another_container_of_its_runtime():
    env = [{"name": "A", "value": "b"}]
    base = runtime(node({"volumes": [claim("shared")]} | SIDECAR))
    built, _ = pod_with_template(base, job({"initContainers": [{"name": "fetch", "env": env}]}))
    assert named(built["spec"]["initContainers"], "fetch") == SIDECAR["initContainers"][0] | {"env": env}


@pytest.mark.parametrize(
    ("patch", "remark"),
    [
        ({"volumes": [{"name": "data", "emptyDir": {}}]}, "the template's must still exist"),
        ({"containers": [{"name": "node", "volumeMounts": [{"name": "x", "mountPath": "/x"}]}]}, "mounts 'x'"),
    ],
)
def test_a_volume_that_would_hold_the_pods_back_is_named(patch, remark):
    _, converted = together(runtime(node({"volumes": [claim("shared")]}, volumeMounts=[DATA])), job(patch))
    assert [remark in line for line in converted.dropped] == [True]


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([runtime(jobs=[replicated_job("other", node())])], "has no job named node or labelled"),
        ([runtime() | {"metadata": {"name": "Base"}}], "metadata.name must be lower-case"),
        ([runtime(podGroupPolicy={"volcano": {}, "coscheduling": {}})], "has both coscheduling and volcano"),
        ([runtime(node(env=[{"name": "A", "value": 1}]))], "TrainingTemplate with an invalid spec.env.0.value"),
        ([runtime(node(env=[{"name": "A", "value": "a" * 2**16}]))], "a template may have 65,536"),
        ([runtime(node(image=None)), job()], "neither an image nor a command: nor has the job's runtime"),
        (
            [runtime(node(resources={"limits": {"cpu": 1}})), job(resourcesPerNode={"requests": {"cpu": 2}})],
            "the request of 2 cpu is above the limit of 1",
        ),
    ],
)
def test_what_cannot_be_converted_is_refused(documents, message):
    with pytest.raises(ValueError, match=message):
        together(*documents)


def test_the_command_prints_the_template_first_and_says_where_to_put_it(tmp_path, capsys):
    (file := tmp_path / "old.yaml").write_text(yaml.safe_dump_all([job(), runtime()]))
    import_jobs(str(file))
    out, err = capsys.readouterr()
    assert [each["kind"] for each in yaml.safe_load_all(out)] == ["TrainingTemplate", "TrainingJob"]
    assert "ClusterTrainingRuntime base: the template has no namespace: create it in the operator's" in err


def test_a_job_whose_runtime_is_refused_is_converted_alone(tmp_path, capsys):
    (file := tmp_path / "old.yaml").write_text(yaml.safe_dump_all([job(image="mine"), runtime(node(image=1))]))
    with pytest.raises(TrainyardError, match="ClusterTrainingRuntime base"):
        import_jobs(str(file))
    assert yaml.safe_load(capsys.readouterr().out)["spec"] == {"image": "mine"}
