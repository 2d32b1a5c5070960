"""What each kind's fields become."""

import datetime

import pytest
import yaml

from tests.importing.documents import FULL, named, pod, pytorch_job, ray_job, train_job
from trainyard.client.importing import KINDS, convert

GPUS = {"limits": {"nvidia.com/gpu": 2}}
EXPECTED = yaml.safe_load("""
PyTorchJob:
  spec:
    nodes: 4
    processesPerNode: 4
    gpusPerNode: 4
    image: team/speech:2
    script: train.py
    args: [--rate, "0.1"]
    resources: {requests: {cpu: "0.5"}}
    sharedMemory: 8Gi
    env: [{name: SEED, value: "7"}]
    volumes: [{claimName: corpus, mountPath: /data, readOnly: true}]
    nodeSelector: {pool: large}
    tolerations: [{key: spot, operator: Exists}]
    restart: {maxFailures: 5}
    timeouts: {graceSeconds: 300, activeSeconds: 600}
    suspend: true
    ttlSecondsAfterFinished: 0
    podTemplate: {spec: {serviceAccountName: training}}
    scheduling: {queue: night}
  named: []
TrainJob:
  spec:
    nodes: 2
    gpusPerNode: 2
    gpuResource: amd.com/gpu
    image: team/vision:3
    module: vision.train
    resources: {limits: {memory: 8Gi}}
    env: [{name: SEED, value: "7"}]
    volumes: [{configMap: vision, mountPath: /conf}]
    nodeSelector: {pool: large}
    timeouts: {activeSeconds: 900}
  named: [spec.runtimeRef, spec.initializer, "spec.runtimePatches[0].manager"]
RayJob:
  spec:
    runtime: Ray
    nodes: 2
    gpusPerNode: 1
    image: team/ranking:4
    script: /code/rank.py
    args: [--title, two words]
    pip: [polars==1.9]
    env: [{name: SEED, value: "7"}]
    nodeSelector: {pool: large}
    restart: {maxFailures: 1}
    ray:
      head:
        resources: {limits: {memory: 2Gi}}
        podTemplate:
          spec:
            nodeSelector: {$patch: replace}
            volumes: [{name: code, configMap: {name: ranking}}]
            containers: [{name: trainer, volumeMounts: [{name: code, mountPath: /code}]}]
      groups:
        - {name: trainers, nodes: 0, maxNodes: 6, idleSeconds: 120, gpusPerNode: 1}
        - name: readers
          nodes: 1
          maxNodes: 20
          idleSeconds: 30
          resources: {limits: {cpu: 8}}
          nodeSelector: {}
          tolerations: [{key: spot, operator: Exists}]
          podTemplate:
            spec: {containers: [{name: trainer, image: "team/reading:4", env: [{name: MODE, value: read}]}]}
  named:
    - spec.runtimeEnvYAML.working_dir
    - spec.rayClusterSpec.enableInTreeAutoscaling
    - spec.rayClusterSpec.autoscalerOptions.upscalingMode
    - spec.rayClusterSpec.workerGroupSpecs[1].groupName
ClusterTrainingRuntime:
  spec:
    processesPerNode: 2
    gpusPerNode: 8
    image: team/base:5
    resources: {limits: {memory: 64Gi}}
    env: [{name: NCCL_DEBUG, value: WARN}]
    envFrom: [{secretRef: {name: keys}}]
    volumes: [{claimName: corpus, mountPath: /data}]
    nodeSelector: {zone: north}
    tolerations: [{key: spot, operator: Exists}]
    scheduling: {gang: Volcano, priorityClassName: batch}
    podTemplate:
      metadata: {annotations: {scheduling.volcano.sh/queue-name: research}}
      spec: {serviceAccountName: training}
  named:
    - spec.mlPolicy.numNodes
    - spec.template.spec.replicatedJobs[0]
    - spec.template.spec.replicatedJobs[1].dependsOn
    - spec.template.spec.replicatedJobs[1].template.spec.template.spec.terminationGracePeriodSeconds
    - spec.template.spec.replicatedJobs[1].template.spec.template.spec.containers[0].command
TrainingRuntime:
  spec:
    image: team/mpi:6
    scheduling: {queue: night, gang: Coscheduling}
  named:
    - spec.mlPolicy.mpi
    - spec.podGroupPolicy.coscheduling.scheduleTimeoutSeconds
    - spec.template.spec.replicatedJobs[0].template.spec.template.spec.containers[0].command
    - spec.template.spec.replicatedJobs[1]
""")


def mounting(volume, sidecar=False, **mount):
    mounts = [{"name": "v", "mountPath": "/v"} | mount]
    others = {"initContainers": [{"name": "fetch", "volumeMounts": mounts}]} if sidecar else {}
    return pytorch_job(pod(volumeMounts=mounts, spec={"volumes": [{"name": "v"} | volume]} | others))


@pytest.mark.parametrize("kind", sorted(KINDS))
def test_a_full_document(kind):
    converted = convert(FULL[kind])
    assert converted.manifest["spec"] == EXPECTED[kind]["spec"]
    assert sorted(named(converted)) == sorted(EXPECTED[kind]["named"])


@pytest.mark.parametrize(
    ("job", "fields", "paths"),
    [
        (pytorch_job(worker={"restartPolicy": "Never"}), {"restart": {"maxFailures": 0}}, []),
        (pytorch_job(worker={"restartPolicy": "ExitCode"}), {"restart": None}, ["restartPolicy"]),
        (
            pytorch_job(elasticPolicy={"maxRestarts": 9, "nProcPerNode": 2, "maxReplicas": 4}),
            {"restart": {"maxFailures": 9}, "processesPerNode": 2, "nodes": 2},
            ["maxReplicas"],
        ),
        (
            pytorch_job(pod(command=["torchrun", "a.py"]), elasticPolicy={"minReplicas": 1, "maxReplicas": 4}),
            {"nodes": 4, "elastic": {"minNodes": 1}, "script": "a.py"},
            [],
        ),
        (
            pytorch_job(
                pod(command=["torchrun", "a.py"]), elasticPolicy={"maxReplicas": 4, "metrics": [{"type": "x"}]}
            ),
            {"nodes": 4, "elastic": None},
            ["metrics"],
        ),
        (pytorch_job(nprocPerNode="cpu"), {"processesPerNode": None}, ["nprocPerNode"]),
        (pytorch_job(runPolicy={"schedulingPolicy": {"queue": "q"}}), {"podTemplate": None}, ["schedulingPolicy"]),
        (pytorch_job(pod(env=[{"name": "MASTER_ADDR", "value": "job-master-0"}])), {"env": None}, ["env[0]"]),
        (pytorch_job(pod(resources=GPUS)), {"env": [{"name": "WORLD_SIZE", "value": "$(NNODES)"}]}, []),
        (pytorch_job(novelty={"a": 1, "b": 2}), {}, ["spec.novelty"]),
        (mounting({"configMap": {"name": "c"}}), {"volumes": [{"configMap": "c", "mountPath": "/v"}]}, []),
        (mounting({"configMap": {"name": "c", "defaultMode": 493}}), {"volumes": None}, []),
        (mounting({"configMap": {"name": "c"}}, sidecar=True), {"volumes": None}, []),
        (mounting({"configMap": {"name": "c"}}, subPathExpr="$(A)"), {"volumes": None}, []),
        (
            train_job(podSpecOverrides=[{"targetJobs": [{"name": "node"}], "nodeSelector": {"a": "b"}}]),
            {"nodeSelector": {"a": "b"}, "podTemplate": None},
            [],
        ),
        (
            train_job(podTemplateOverrides=[{"targetJobs": [{"name": "fetch"}], "spec": {"nodeSelector": {"a": "b"}}}]),
            {"nodeSelector": None},
            ["podTemplateOverrides[0]"],
        ),
        (ray_job(pod(resources=GPUS), []), {"gpusPerNode": 2, "ray": None}, ["headGroupSpec"]),
        (ray_job(groups=[{"replicas": 2, "numOfHosts": 2, "template": pod()}] * 2), {"nodes": 8}, []),
        (ray_job(groups=[{"maxReplicas": 2**31 - 1, "template": pod()}]), {"nodes": 1}, ["maxReplicas"]),
        (
            ray_job(clusterSelector={"ray.io/cluster": "lab"}, rayClusterSpec=None),
            {"ray": {"cluster": "External", "address": "http://lab-head-svc:8265"}},
            [],
        ),
        (ray_job(shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=0), {"ttlSecondsAfterFinished": None}, []),
        (
            ray_job(shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=60),
            {"ttlSecondsAfterFinished": 60},
            ["ttlSecondsAfterFinished"],
        ),
        (ray_job(runtimeEnvYAML="env_vars: {A: 1e-3}"), {"env": [{"name": "A", "value": "1e-3"}]}, []),
        (ray_job(runtimeEnvYAML=r"""env_vars: {A: "\ud83d\ude00"}"""), {"env": [{"name": "A", "value": "😀"}]}, []),
        (ray_job(runtimeEnvYAML="pip: needs.txt"), {"pip": ["-r needs.txt"]}, []),
        (ray_job(runtimeEnvYAML="pip: {packages: [a], pip_check: true}"), {"pip": ["a"]}, ["pip.pip_check"]),
        (ray_job(runtimeEnvYAML="pip: [a, '-i https://me:word@index']"), {"pip": ["a"]}, ["pip[1]"]),
        (
            ray_job(runtimeEnvYAML="env_vars: {A: '$(B)', PATH: '${PATH}:/x'}"),
            {"env": [{"name": "A", "value": "$$(B)"}]},
            ["env_vars.PATH"],
        ),
    ],
)
def test_a_field_is_carried_over_or_named(job, fields, paths):
    converted = convert(job)
    assert {key: converted.manifest["spec"].get(key) for key in fields} == fields
    assert len(named(converted)) == len(paths), converted.dropped
    assert all(map(str.endswith, named(converted), paths)), converted.dropped


def test_each_difference_of_the_master_is_named():
    job = pytorch_job(pod(args=["work"], resources=GPUS))
    job["spec"]["pytorchReplicaSpecs"]["Master"] = {"template": pod(args=["lead"])}
    converted = convert(job)
    assert (converted.manifest["spec"]["nodes"], converted.manifest["spec"]["args"]) == (3, ["work"])
    container = "spec.pytorchReplicaSpecs.Master.template.spec.containers[0]"
    assert named(converted) == [f"{container}.args", f"{container}.resources"]


@pytest.mark.parametrize(("length", "remarks"), [(50, []), (51, ["metadata.name"])])
def test_a_long_name_is_cut(length, remarks):
    converted = convert(train_job() | {"metadata": {"name": "a" * length}})
    assert (converted.manifest["metadata"]["name"], named(converted)) == ("a" * 50, remarks)


def test_a_list_may_have_a_thousand_entries():
    env = [{"name": f"V{number}"} for number in range(1000)]
    assert convert(pytorch_job(pod(env=env))).manifest["spec"]["env"] == env


def test_a_job_read_back_from_a_cluster_gets_a_usable_name_and_no_history():
    about = {"name": "7b.Tuning", "creationTimestamp": datetime.date(2025, 1, 1), "labels": None}
    converted = convert(pytorch_job() | {"metadata": about, "status": {"conditions": [{"type": "Failed"}]}})
    assert converted.manifest["metadata"] == {"name": "job-7b-tuning"}
    assert sorted(named(converted)) == ["metadata.creationTimestamp", "metadata.name", "status"]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ([], "the document must be a mapping"),
        ({"kind": "TFJob"}, "kind is TFJob: only a PyTorchJob, TrainJob, RayJob, TrainingRuntime or Cluster"),
        (pytorch_job() | {"apiVersion": "kubeflow.org/v1beta1"}, "must be kubeflow.org/v1"),
        (pytorch_job(worker={"replicas": "2"}), "Worker.replicas must be a whole number"),
        (pytorch_job(worker={"replicas": 0}), "has no Master or Worker replica"),
        (pytorch_job(pod(resources={"limits": {"cpu": "lots"}})), "limits.cpu: 'lots' is not a quantity"),
        (pytorch_job(pod(env=[{"name": "A", "value": 1}])), "invalid spec.env.0.value"),
        (train_job(trainer={"numNodes": 2}), "neither an image nor a command"),
        (ray_job(entrypoint=" "), "spec.entrypoint is missing"),
        (ray_job(runtimeEnvYAML="pip: ["), "spec.runtimeEnvYAML is not valid YAML"),
        (ray_job(runtimeEnvYAML="pip: !!timestamp soon"), "spec.runtimeEnvYAML is not valid YAML"),
        (ray_job(runtimeEnvYAML="&a [*a]"), "spec.runtimeEnvYAML: line 1: it is nested more than 64 deep"),
        (ray_job(runtimeEnvYAML="a: .nan"), "spec.runtimeEnvYAML is not plain data"),
        (pytorch_job(pod(env=[{"name": f"V{n}"} for n in range(1001)])), "env has more than 1,000 entries"),
    ],
)
def test_what_cannot_be_converted_is_refused(job, message):
    with pytest.raises(ValueError, match=message):
        convert(job)
