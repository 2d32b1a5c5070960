"""Builds the RayCluster from which KubeRay makes a job's head and workers. They run the agent, as all pods do."""

from trainyard.api import names, roles
from trainyard.api.group import MemberRecord
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.api.ray import RayCluster
from trainyard.runtimes import autoscaler, naming, ray, scheduling
from trainyard.runtimes.groups import Workers, workers_of
from trainyard.settings import Settings

API_VERSION = "ray.io/v1"
KIND = "RayCluster"
OLDEST_RAY = "2.52.0"  # with token authentication, for which KubeRay wants a version named
KEEP_COMMAND = {"ray.io/overwrite-container-cmd": "true"}
HEAD, WORKER = (roles.first_member(RayCluster.KUBERAY, member_id) for member_id in (1, 2))
"""The members whose pods are the templates of the head and of the workers."""


def cluster(job: Job, settings: Settings) -> Json:
    metadata = naming.metadata(job, naming.ray_cluster_name(job))
    metadata["labels"][names.JOB_UID_LABEL] = job.uid
    if job.spec.queue:
        metadata["labels"][scheduling.QUEUE_LABEL] = job.spec.queue
    head = _group(job, settings, HEAD)
    trainer = head["template"]["spec"]["containers"][0]
    trainer["ports"] = [*trainer.get("ports", []), {"name": "gcs-server", "containerPort": ray.GCS_PORT}]
    spec = {
        "rayVersion": OLDEST_RAY,
        "authOptions": {"mode": "token"},
        "headGroupSpec": head | {"serviceType": "ClusterIP"},
        "workerGroupSpecs": [_worker_group(job, settings, kind) for kind in workers_of(job.spec, settings)],
    }
    return {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": metadata | {"annotations": KEEP_COMMAND},
        "spec": autoscaler.added_to(spec) if job.spec.autoscales else spec,
    }


def _worker_group(job: Job, settings: Settings, kind: Workers) -> Json:
    member = WORKER.but(group=kind.name)
    spec: Json = {"groupName": kind.name, "replicas": kind.least, "minReplicas": kind.least, "maxReplicas": kind.most}
    if job.spec.autoscales:  # the autoscaler must know the labels of a group that has no worker yet
        spec["labels"] = ray.group_labels(job.spec, member)
    if kind.group and kind.group.idle_seconds is not None:
        spec["idleTimeoutSeconds"] = kind.group.idle_seconds
    return spec | _group(job, settings, member)


def _group(job: Job, settings: Settings, member: MemberRecord) -> Json:
    pod = ray.pod(job, settings, "", member)
    labels = {name: value for name, value in pod["metadata"]["labels"].items() if name != names.NODE_RANK_LABEL}
    metadata = {
        "labels": labels | {names.JOB_UID_LABEL: job.uid},
        "annotations": pod["metadata"].get("annotations", {}) | KEEP_COMMAND,
    }
    spec = {field: value for field, value in pod["spec"].items() if field not in ("hostname", "subdomain")}
    # KubeRay's own probes need wget, and would end a worker that waits for a new head. The agent watches Ray.
    listens = {"tcpSocket": {"port": ray.RAYLET_PORT}}
    spec["containers"][0].setdefault("readinessProbe", listens | {"periodSeconds": 5})
    spec["containers"][0].setdefault("livenessProbe", listens | {"periodSeconds": 3600, "failureThreshold": 1000})
    return {
        "rayStartParams": ray.start_options(job, settings, member),
        "template": {"metadata": metadata, "spec": spec},
    }
