"""A RayJob's worker groups become the main workers and ray.groups."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.importing.documents import assert_names, assert_valid, pod, ray_job
from tests.runtimes.jobs import SETTINGS, environment, job_of, mounted_at, trainer
from trainyard.client.importing import convert
from trainyard.runtimes import kuberay

CPU, GPU = pod(resources={"limits": {"cpu": 4}}), pod(resources={"limits": {"nvidia.com/gpu": 2}})
AUTOSCALING = {"enableInTreeAutoscaling": True}
SWITCH = "enableInTreeAutoscaling"


def group(name, template=CPU, replicas=None, least=None, most=None, **more):
    return {
        "groupName": name,
        "template": template,
        "replicas": replicas,
        "minReplicas": least,
        "maxReplicas": most,
    } | more


def cluster(*groups, autoscaling=False, queued=False, **spec):
    job = ray_job(groups=list(groups), cluster=AUTOSCALING if autoscaling else None, **spec)
    return job | {"metadata": {"name": "job", "labels": {"kueue.x-k8s.io/queue-name": "day"} if queued else {}}}


def sizes(converted):
    """Return the main workers' number and GPUs, and each further group's bounds."""
    spec = converted.manifest["spec"]
    groups = {each["name"]: (each["nodes"], each.get("maxNodes")) for each in spec.get("ray", {}).get("groups", [])}
    return spec["nodes"], spec.get("gpusPerNode", 0), groups


def pods_of(job):
    """Return the pod that Trainyard would start for each worker group."""
    built = kuberay.cluster(job_of(status={"rayCluster": "KubeRay"}, **convert(job).manifest["spec"]), SETTINGS)
    return {each["groupName"]: each["template"] for each in built["spec"]["workerGroupSpecs"]}


@pytest.mark.parametrize(
    ("job", "expected", "paths"),
    [
        (cluster(group("a", CPU, 5), group("b", GPU, 3)), (3, 2, {"a": (5, None)}), ["[1].groupName"]),
        (cluster(group("workers", CPU, 2), group("b", GPU, 0, 0, 4)), (2, 0, {}), ["workerGroupSpecs[1]"]),
        (cluster(group("workers", CPU, 2), group("b", GPU, 1, suspend=True)), (2, 0, {}), ["workerGroupSpecs[1]"]),
        (cluster(group("workers", CPU, 2, 1, 4)), (2, 0, {}), ["minReplicas", "maxReplicas"]),
        (cluster(group("workers", CPU, 2, 2, 2), autoscaling=True), (2, 0, {}), []),
        (cluster(group("a", CPU, 3, 2, 5), autoscaling=True), (2, 0, {"a": (0, 3)}), [SWITCH, "replicas"]),
        (cluster(group("a", CPU, 0, 0, 5), autoscaling=True), (1, 0, {"a": (0, 4)}), [SWITCH, "minReplicas"]),
        (cluster(group("workers", CPU, 0, 0, 1), autoscaling=True), (1, 0, {}), ["minReplicas"]),
        (cluster(group("a", CPU, 1, 1), autoscaling=True), (1, 0, {"a": (0, 4096)}), [SWITCH, "maxReplicas"]),
        (
            cluster(group("a", CPU, 1, 1, 3, numOfHosts=4), autoscaling=True),
            (4, 0, {"a": (0, 8)}),
            [SWITCH, "numOfHosts"],
        ),
        (
            cluster(group("a", GPU, 4, 4, 9), group("workers", GPU | {"metadata": {}}, 2, 2, 2), autoscaling=True),
            (2, 2, {"a": (4, 9)}),
            [SWITCH],
        ),
        (
            cluster(group("a", GPU, 0, 0, 8), group("workers", CPU, 1, 1, 1), autoscaling=True),
            (1, 0, {"a": (0, 8)}),
            [SWITCH],
        ),
        (
            cluster(group("a", GPU, 0, 0, 8), group("b", CPU, 0, 0, 3), autoscaling=True),
            (1, 0, {"b": (0, 2), "a": (0, 8)}),
            [SWITCH, "[1].minReplicas"],
        ),
        (
            cluster(group("workers", GPU, 1, 1, 1), group("a"), group("b", most=96), group("c"), autoscaling=True),
            (1, 2, {"a": (0, 2000), "b": (0, 96), "c": (0, 2000)}),
            [SWITCH, "[1].maxReplicas", "[3].maxReplicas"],
        ),
        (
            cluster(group("workers", GPU, 2, 2, 8), group("a"), autoscaling=True, queued=True),
            (2, 2, {"a": (1, None)}),
            [SWITCH, "[0].maxReplicas"],
        ),
    ],
)
def test_the_sizes(job, expected, paths):
    converted = convert(job)
    assert_valid(converted.manifest)
    assert sizes(converted) == expected
    assert_names(converted, paths)


@pytest.mark.parametrize(("queued", "limit"), [(False, 16), (True, 6)])
def test_groups_beyond_the_limit_are_named(queued, limit):
    converted = convert(
        cluster(group("workers", GPU, 1), *(group(f"g{n}", CPU, 1) for n in range(limit + 1)), queued=queued)
    )
    assert_valid(converted.manifest)
    assert len(sizes(converted)[2]) == limit
    assert_names(converted, [f"workerGroupSpecs[{limit + 1}]"])


def test_too_many_workers_that_must_run_are_refused():
    with pytest.raises(ValueError, match="need 4,097 workers, and may have 4,096 together"):
        convert(cluster(group("a", GPU, 1), group("b", CPU, 4097)))


def test_names_are_made_valid_and_unique():
    given = ["workers", "headgroup", "Big_CPU", "big-cpu", "2x", None, "a" * 50, "a" * 51]
    converted = convert(cluster(group("main", GPU, 1), *(group(name, CPU, 1) for name in given)))
    expected = ["workers-2", "headgroup-2", "big-cpu", "big-cpu-2", "group-2x", "group", "a" * 40, "a" * 38 + "-2"]
    assert list(sizes(converted)[2]) == expected


def test_another_vendors_gpus_stay_in_resources():
    other = {"limits": {"amd.com/gpu": 1}}
    pods = pods_of(cluster(group("a", GPU, 2), group("b", pod(resources=other), 1)))
    assert trainer(pods["b"])["resources"]["limits"] == other["limits"]


def test_the_runtime_environment_wins_over_a_groups_variable():
    own = pod(env=[{"name": "A", "value": "group"}])
    pods = pods_of(cluster(group("a", GPU, 1), group("b", own, 1), runtimeEnvYAML="env_vars: {A: job}"))
    assert environment(pods["b"])["A"] == "job"


@pytest.mark.parametrize(
    ("source", "size", "remark"),
    [
        ({"emptyDir": {"medium": "Memory", "sizeLimit": "9Gi"}}, "9Gi", None),
        ({"hostPath": {"path": "/dev/shm"}}, None, "also get the main workers' /dev/shm"),
    ],
)
def test_a_group_without_shared_memory_still_gets_some(source, size, remark):
    mounts = [{"name": "shm", "mountPath": "/dev/shm"}]
    main = pod(spec={"volumes": [{"name": "shm"} | source]}, volumeMounts=mounts)
    job = cluster(group("workers", main, 2), group("b", CPU, 1))
    assert mounted_at(pods_of(job)["b"], "/dev/shm")
    assert convert(job).manifest["spec"].get("sharedMemory") == size
    assert [remark in line for line in convert(job).dropped] == [True] * bool(remark)


def test_a_field_that_trainyard_sets_too_is_inherited_and_named():
    job = cluster(group("workers", pod(securityContext={"runAsUser": 7, "privileged": True}), 2), group("b", CPU, 1))
    context = trainer(pods_of(job)["b"])["securityContext"]
    assert (context["runAsUser"], context["capabilities"], "privileged" in context) == (7, {"drop": ["ALL"]}, False)
    assert convert(job).dropped[0].endswith("these pods also get the main workers' runAsUser")


def some(**choices):
    """Generate a mapping that has each key or not, with one of its choices."""
    return st.fixed_dictionaries({}, optional={key: st.sampled_from(values) for key, values in choices.items()})


@st.composite
def templates(draw):
    spec = draw(
        some(
            nodeSelector=[{"pool": "a"}, {"zone": "b"}],
            tolerations=[[{"key": "a"}], [{"key": "b"}]],
            affinity=[{"nodeAffinity": {"a": 1}}, {"podAffinity": {"b": 2}}],
            runtimeClassName=["a", "b"],
            imagePullSecrets=[[{"name": "a"}], [{"name": "b"}]],
            initContainers=[[{"name": "first", "image": "a", "args": ["x"]}], [{"name": "first", "image": "b"}]],
        )
    )
    a, b, other_a = {"name": "A", "value": "1"}, {"name": "B", "value": "$(A)"}, {"name": "A", "value": "2"}
    container = draw(
        some(
            image=["a", "b"],
            env=[[a], [b], [a, b], [other_a, b]],
            envFrom=[[{"secretRef": {"name": "a"}}], [{"secretRef": {"name": "b"}}]],
            resources=[{"limits": {"cpu": 2}}, {"limits": {"nvidia.com/gpu": 1}}],
            securityContext=[{"privileged": True}, {"capabilities": {"add": ["IPC_LOCK"]}}],
        )
    )
    sources = [{"persistentVolumeClaim": {"claimName": "a"}}, {"configMap": {"name": "b"}}, {"emptyDir": {}}]
    volumes = draw(some(one=sources, two=sources))
    spec["volumes"] = [{"name": name} | source for name, source in volumes.items()]
    container["volumeMounts"] = [{"name": name, "mountPath": f"/{index}"} for index, name in enumerate(volumes)]
    return pod(spec=spec, **container) | {"metadata": draw(some(labels=[{"a": "1"}, {"b": "2"}]))}


def essence(built):
    """Return a pod without what depends on the job's other groups, or on the names of its volumes."""
    container = trainer(built)
    paths = [mount["mountPath"] for mount in container["volumeMounts"]]
    return {
        "labels": {key: value for key, value in built["metadata"]["labels"].items() if "/" not in key},
        "spec": {key: value for key, value in built["spec"].items() if key not in ("containers", "volumes") and value},
        "container": {key: container.get(key) or None for key in ("image", "envFrom", "resources", "securityContext")},
        "env": {name: value for name, value in environment(built).items() if name in ("A", "B")},
        "mounts": {path: sorted(mounted_at(built, path).keys() - {"name"}) for path in paths},
        "volumes": sorted({str(volume | {"name": ""}) for volume in built["spec"]["volumes"]}),
    }


@given(templates(), templates())
def test_each_group_gets_the_pod_that_it_would_get_alone(one, other):
    together = pods_of(cluster(group("a", one, 1, 1, 2), group("b", other, 1, 1, 2), autoscaling=True))
    alone = [essence(pods_of(cluster(group("a", template, 1)))["workers"]) for template in (one, other)]
    assert [essence(together[name]) for name in ("a", "b")] == alone
    assert essence(together["workers"]) in alone


COUNTS = st.none() | st.integers(0, 5)
GROUPS = st.builds(group, st.text(max_size=3), st.sampled_from([CPU, GPU]), COUNTS, COUNTS, COUNTS | st.just(2**31 - 1))


@given(st.lists(GROUPS, max_size=20), st.booleans(), st.booleans())
def test_any_groups_give_a_job_that_is_admitted(groups, autoscaling, queued):
    manifest = convert(cluster(*groups, autoscaling=autoscaling, queued=queued)).manifest
    assert_valid(manifest)
    assert (
        sum(each.get("maxNodes", each["nodes"]) for each in manifest["spec"].get("ray", {}).get("groups", [])) <= 4096
    )
