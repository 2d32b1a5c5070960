"""Builds the RayCluster from which KubeRay makes a job's head and workers. They run the agent, as all pods do."""

from trainyard.api import names, roles
from trainyard.api.group import MemberRecord
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.api.ray import RayCluster
from trainyard.runtimes import naming, ray, scheduling
from trainyard.settings import Settings

API_VERSION = "ray.io/v1"
KIND = "RayCluster"
OLDEST_RAY = "2.52.0"  # with token authentication, for which KubeRay wants a version named
KEEP_COMMAND = {"ray.io/overwrite-container-cmd": "true"}
HEAD, WORKER = (roles.first_member(RayCluster.KUBERAY, member_id) for member_id in (1, 2))
"""The members whose pods are the templates of the head and of the workers."""


def cluster(job: Job, settings: Settings) -> Json:
    metadata, nodes = naming.metadata(job, naming.ray_cluster_name(job)), job.spec.nodes
    metadata["labels"][names.JOB_UID_LABEL] = job.uid
    if job.spec.scheduling and job.spec.scheduling.queue:
        metadata["labels"][scheduling.QUEUE_LABEL] = job.spec.scheduling.queue
    head = _group(job, settings, HEAD)
    trainer = head["template"]["spec"]["containers"][0]
    trainer["ports"] = [*trainer.get("ports", []), {"name": "gcs-server", "containerPort": ray.GCS_PORT}]
    workers = {"groupName": WORKER.group, "replicas": nodes, "minReplicas": nodes, "maxReplicas": nodes}
    return {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": metadata | {"annotations": KEEP_COMMAND},
        "spec": {
            "rayVersion": OLDEST_RAY,
            "authOptions": {"mode": "token"},
            "headGroupSpec": head | {"serviceType": "ClusterIP"},
            "workerGroupSpecs": [workers | _group(job, settings, WORKER)],
        },
    }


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
        "rayStartParams": ray.start_options(job, settings, roles.role_of(job.status.ray_cluster, member)),
        "template": {"metadata": metadata, "spec": spec},
    }
