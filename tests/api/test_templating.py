"""A job's spec over its template's."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.runtimes.jobs import environment, pod_of, template, trainer
from trainyard.api import templating
from trainyard.api.spec import Spec
from trainyard.api.template import MAX_BYTES, PinnedTemplate
from trainyard.client.manifests.admission import admit

GPU = "nvidia.com/gpu"
SCRIPT = {"script": "a.py"}


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def claim(path, name):
    return {"mountPath": path, "claimName": name}


def fields(admins, own):
    return templating.merged_fields(Spec.model_validate(SCRIPT | own), admins)


def problem(admins, own):
    pinned = PinnedTemplate(name="h100", namespace="team", generation=1, spec=admins)
    return templating.why_incompatible(Spec.model_validate(own), pinned)


@pytest.mark.parametrize(
    ("field", "admins", "own", "merged"),
    [
        ("image", "a", "b", "b"),
        ("nodeSelector", {"a": "1", "b": "1"}, {"b": "2"}, {"a": "1", "b": "2"}),
        ("scheduling", {"queue": "a"}, {"gang": "Volcano"}, {"queue": "a", "gang": "Volcano"}),
        ("resources", {"limits": {"cpu": 2, "memory": 9}}, {"limits": {"cpu": 4}}, {"limits": {"cpu": 4, "memory": 9}}),
        ("env", env(A="1", B="1"), env(C="$(B)", A="2"), env(A="2", B="1", C="$(B)")),
        ("volumes", [claim("/a", "a"), claim("/b/", "b")], [claim("/b", "c")], [claim("/a", "a"), claim("/b", "c")]),
        ("pip", ["Flash_Attn==2", "peft"], ["flash-attn[x]>=3", "./a"], ["peft", "flash-attn[x]>=3", "./a"]),
        ("pip", ["git+https://a/b"], ["git+https://a/c"], ["git+https://a/b", "git+https://a/c"]),
        ("tolerations", [{"key": "a"}, {"key": "b"}], [{"key": "a"}], [{"key": "b"}, {"key": "a"}]),
    ],
)
def test_the_job_wins_and_lists_merge_by_their_keys(field, admins, own, merged):
    assert fields({field: admins}, {field: own})[field] == merged


@pytest.mark.parametrize(
    ("admins", "own", "limits"),
    [
        ({"gpusPerNode": 8}, {}, {GPU: "8"}),
        ({"gpusPerNode": 8}, {"gpusPerNode": 0}, {}),
        ({"gpusPerNode": 8}, {"resources": {"limits": {GPU: 2}}}, {GPU: "2"}),
        ({"resources": {"limits": {GPU: 8}}}, {"gpusPerNode": 2}, {GPU: "2"}),
        ({"podTemplate": template(resources={"limits": {GPU: 8}})}, {"gpusPerNode": 2}, {GPU: "2"}),
        ({"gpusPerNode": 8, "gpuResource": "a.com/npu"}, {"gpusPerNode": 2}, {"a.com/npu": "2"}),
    ],
)
def test_the_jobs_gpus_replace_the_templates_however_each_names_them(admins, own, limits):
    given = trainer(pod_of(**fields(admins, own)))["resources"].get("limits", {})
    assert {name: str(count) for name, count in given.items()} == limits


def test_the_templates_pod_gives_way_to_the_jobs_typed_fields():
    pod = template(image="admins", env=env(A="admins", B="admins"))
    pod["spec"] |= {"nodeSelector": {"zone": "a", "disk": "fast"}, "tolerations": [{"key": "admins"}]}
    own = {"image": "own", "env": env(A="own"), "nodeSelector": {"zone": "b"}, "tolerations": [{"key": "own"}]}
    made = pod_of(**fields({"podTemplate": pod}, own))
    assert (trainer(made)["image"], environment(made)["A"], environment(made)["B"]) == ("own", "own", "admins")
    assert made["spec"]["nodeSelector"] == {"zone": "b", "disk": "fast"}
    assert [toleration["key"] for toleration in made["spec"]["tolerations"]] == ["admins", "own"]


def test_another_image_does_not_get_the_settings_of_the_templates_image():
    admins = {"image": "a", "useImageUser": True}
    assert ["useImageUser" in fields(admins, own) for own in ({}, {"image": "a"}, {"image": "b"})] == [1, 1, 0]


@pytest.mark.parametrize(
    ("admins", "own", "start"),
    [
        (
            {"image": "a", "resources": {"limits": {"memory": "4Gi"}}},
            SCRIPT | {"resources": {"requests": {"memory": "8Gi"}}},
            "The job's resources and the resources of the template team/h100 cannot run together: the request of 8Gi",
        ),
        (
            {"scheduling": {"queue": "a"}, "image": "a"},
            SCRIPT | {"runtime": "Ray", "ray": {"groups": [{"name": "a", "maxNodes": 2}]}},
            "The job's ray and the scheduling of the template team/h100 cannot run together: Kueue admits a fixed",
        ),
        ({"pip": ["a"]}, {"image": "a"}, "The job and the pip of the template team/h100 cannot run together: pip and"),
        ({}, {"template": "h100"}, "The job and the template team/h100 cannot run together: nothing to run"),
        ({"podTemplate": {"spec": {"containers": 1}}}, SCRIPT, "The job and the podTemplate of the template team/h100"),
        ({"image": "a" * MAX_BYTES}, SCRIPT, "The template team/h100 has 65,549 bytes"),
    ],
)
def test_an_invalid_combination_names_both_sides(admins, own, start):
    assert problem(admins, own).startswith(start)


def some(**choices):
    return st.fixed_dictionaries({}, optional={name: st.sampled_from(values) for name, values in choices.items()})


SHARED = {
    "image": ["a", "b"],
    "pip": [["a"], ["a==2", "b"]],
    "env": [env(A="1"), env(B="$(A)", A="2")],
    "gpusPerNode": [0, 2],
    "store": ["s3://a"],
    "scheduling": [{"queue": "a"}, {"gang": "Volcano"}],
    "volumes": [[claim("/a", "a")], [claim("/a", "b"), claim("/b", "b")]],
}
RAY = [{"cluster": "External", "address": "http://a.invalid"}, {"groups": [{"name": "a", "maxNodes": 2}]}]
programs = st.sampled_from([{}, SCRIPT, *(SCRIPT | {"runtime": "Ray", "ray": ray} for ray in RAY)])


def is_admitted(spec):
    try:
        admit({"apiVersion": "trainyard.dev/v1alpha1", "kind": "TrainingJob", "metadata": {"name": "a"}, "spec": spec})
    except ValueError:
        return False
    return True


@given(some(**SHARED), some(**SHARED), programs)
def test_a_job_runs_with_a_template_exactly_if_the_api_server_would_take_the_merged_spec(admins, own, program):
    if not is_admitted(own := own | program | {"template": "h100"}):
        return
    merged = templating.merged_fields(Spec.model_validate(own), admins)
    del merged["template"]
    assert is_admitted(merged) == (problem(admins, own) is None)


@given(some(**SHARED), some(**SHARED))
def test_a_dry_runs_output_means_the_same_when_it_is_applied(admins, own):
    assert fields(admins, fields(admins, own)) == fields(admins, own)
