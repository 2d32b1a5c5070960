"""Documents of each kind: a bare one to vary, and a full one to mangle."""

import copy

import yaml

from trainyard.api.template import spec_model
from trainyard.client.manifests.admission import admit
from trainyard.client.manifests.checking import check

TEMPLATE_SPEC = spec_model()


def pod(name="pytorch", spec=None, **container):
    return {"spec": {"containers": [{"name": name, "image": "team/model:1"} | container]} | (spec or {})}


def document(version, kind, spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "job"}, "spec": copy.deepcopy(spec)}


def pytorch_job(template=None, worker=None, **spec):
    roles = {"Worker": {"replicas": 2, "template": template or pod()} | (worker or {})}
    return document("kubeflow.org/v1", "PyTorchJob", {"pytorchReplicaSpecs": roles} | spec)


def train_job(**spec):
    return document("trainer.kubeflow.org/v1alpha1", "TrainJob", {"trainer": {"image": "team/model:1"}} | spec)


def replicated_job(name, template, step=None):
    labels = {"metadata": {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": step}}} if step else {}
    return {"name": name, "template": labels | {"spec": {"template": template}}}


def runtime(template=None, jobs=None, kind="ClusterTrainingRuntime", job_set=None, **spec):
    jobs = jobs or [replicated_job("node", template or pod("node"), "trainer")]
    job_set = {"spec": {"replicatedJobs": jobs}} | (job_set or {})
    return document("trainer.kubeflow.org/v1alpha1", kind, {"template": job_set} | spec) | {
        "metadata": {"name": "base"}
    }


def ray_job(head=None, groups=None, cluster=None, **spec):
    groups = [{"replicas": 2, "template": pod("ray")}] if groups is None else groups
    cluster = {"headGroupSpec": {"template": head or pod("ray")}, "workerGroupSpecs": groups} | (cluster or {})
    return document("ray.io/v1", "RayJob", {"entrypoint": "python run.py", "rayClusterSpec": cluster} | spec)


def named(converted):
    return [line.partition(": ")[0] for line in converted.dropped]


def assert_names(converted, endings):
    """Assert that the paths of the fields that were not carried over end in these, in any order."""
    paths = named(converted)
    assert len(paths) == len(endings), converted.dropped
    assert all(any(path.endswith(ending) for path in paths) for ending in endings), converted.dropped


def assert_valid(manifest):
    if manifest["kind"] == "TrainingTemplate":
        TEMPLATE_SPEC.model_validate(manifest["spec"], by_name=False)
    else:
        check(manifest["spec"], strict=True)
        assert admit(manifest).name == manifest["metadata"]["name"]


FULL = {
    job["kind"]: job
    for job in yaml.safe_load_all("""
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: speech
  namespace: lab
  labels: {team: audio, kueue.x-k8s.io/queue-name: night}
spec:
  nprocPerNode: "4"
  runPolicy: {backoffLimit: 5, activeDeadlineSeconds: 600, ttlSecondsAfterFinished: 0, suspend: true}
  pytorchReplicaSpecs:
    Master:
      restartPolicy: OnFailure
      template: &template
        metadata: {labels: {sidecar.istio.io/inject: "false"}}
        spec:
          serviceAccountName: training
          terminationGracePeriodSeconds: 300
          nodeSelector: {pool: large}
          tolerations: [{key: spot, operator: Exists}]
          containers:
            - name: pytorch
              image: team/speech:2
              command: [torchrun, train.py]
              args: [--rate, "0.1"]
              env: [{name: SEED, value: "7"}]
              resources: {requests: {cpu: 0.5}, limits: {nvidia.com/gpu: 4}}
              volumeMounts: [{name: data, mountPath: /data}, {name: shm, mountPath: /dev/shm}]
          volumes:
            - {name: data, persistentVolumeClaim: {claimName: corpus, readOnly: true}}
            - {name: shm, emptyDir: {medium: Memory, sizeLimit: 8Gi}}
    Worker: {replicas: 3, restartPolicy: OnFailure, template: *template}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: vision}
spec:
  runtimeRef: {name: torch-distributed}
  activeDeadlineSeconds: 900
  initializer: {dataset: {storageUri: "hf://team/pictures"}}
  trainer:
    image: team/vision:3
    command: [torchrun, -m, vision.train]
    numNodes: 2
    numProcPerNode: auto
    env: [{name: SEED, value: "7"}]
    resourcesPerNode: {limits: {amd.com/gpu: "2", memory: 8Gi}}
  podTemplateOverrides:
    - targetJobs: [{name: node}]
      spec: {nodeSelector: {pool: large}}
  runtimePatches:
    - manager: team.example/storage
      trainingRuntimeSpec:
        template:
          spec:
            replicatedJobs:
              - name: node
                template:
                  spec:
                    template:
                      spec:
                        volumes: [{name: settings, configMap: {name: vision}}]
                        containers: [{name: node, volumeMounts: [{name: settings, mountPath: /conf}]}]
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: ranking}
spec:
  entrypoint: python /code/rank.py --title 'two words'
  backoffLimit: 1
  shutdownAfterJobFinishes: true
  runtimeEnvYAML: |
    pip: [polars==1.9]
    env_vars: {SEED: "7"}
    working_dir: https://example.com/code.zip
  rayClusterSpec:
    enableInTreeAutoscaling: true
    autoscalerOptions: {idleTimeoutSeconds: 120, upscalingMode: Default}
    headGroupSpec:
      template:
        spec:
          containers:
            - name: head
              image: team/ranking:4
              resources: {limits: {memory: 2Gi}}
              volumeMounts: [{name: code, mountPath: /code}]
          volumes: [{name: code, configMap: {name: ranking}}]
    workerGroupSpecs:
      - groupName: trainers
        minReplicas: 2
        maxReplicas: 8
        template:
          spec:
            nodeSelector: {pool: large}
            containers: [{name: worker, image: "team/ranking:4", resources: {limits: {nvidia.com/gpu: 1}}}]
      - groupName: Readers
        minReplicas: 1
        maxReplicas: 20
        idleTimeoutSeconds: 30
        template:
          spec:
            tolerations: [{key: spot, operator: Exists}]
            containers:
              - {name: worker, image: "team/reading:4", resources: {limits: {cpu: 8}}, env: [{name: MODE, value: read}]}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata: {name: torch-distributed}
spec:
  mlPolicy: {numNodes: 4, torch: {numProcPerNode: 2}}
  podGroupPolicy: {volcano: {}}
  template:
    metadata: {annotations: {scheduling.volcano.sh/queue-name: research}}
    spec:
      replicatedJobs:
        - name: fetch
          template:
            metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: dataset-initializer}}
            spec: {template: {spec: {containers: [{name: fetch, image: "team/fetch:1"}]}}}
        - name: node
          dependsOn: [{name: fetch, status: Complete}]
          template:
            spec:
              template:
                spec:
                  priorityClassName: batch
                  serviceAccountName: training
                  terminationGracePeriodSeconds: 200
                  nodeSelector: {zone: north}
                  tolerations: [{key: spot, operator: Exists}]
                  containers:
                    - name: node
                      image: team/base:5
                      command: [torchrun, default.py]
                      env: [{name: NCCL_DEBUG, value: WARN}]
                      envFrom: [{secretRef: {name: keys}}]
                      resources: {limits: {nvidia.com/gpu: 8, memory: 64Gi}}
                      volumeMounts: [{name: data, mountPath: /data}]
                  volumes: [{name: data, persistentVolumeClaim: {claimName: corpus}}]
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata: {name: tuning-1.5b, namespace: lab, labels: {kueue.x-k8s.io/queue-name: night}}
spec:
  mlPolicy: {mpi: {numProcPerNode: 1}}
  podGroupPolicy: {coscheduling: {scheduleTimeoutSeconds: 90}}
  template:
    spec:
      replicatedJobs:
        - name: node
          template: {spec: {template: {spec: {containers: [{name: node, image: "team/mpi:6", command: [sshd]}]}}}}
        - name: launcher
          template:
            metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
            spec: {template: {spec: {containers: [{name: node, image: "team/mpi:6", command: [start]}]}}}
""")
}
