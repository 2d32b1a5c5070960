"""Builds a job's children, whatever its runtime."""

from trainyard.api import names
from trainyard.api.group import MemberRecord
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.api.ray import RayCluster
from trainyard.runtimes import kuberay, naming, pytorch, ray, scheduling, submitter, volumes
from trainyard.settings import Settings


def shared(job: Job, settings: Settings) -> list[Json]:
    """Return the objects that must exist before the pods. The headless Service gives the pods their DNS names."""
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": naming.metadata(job, naming.service_name(job)),
        "spec": {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": {names.JOB_LABEL: job.name}},
    }
    files = job.spec.code and job.spec.code.files
    objects = [service, volumes.code_config_map(job, files)] if files else [service]
    objects += scheduling.pod_groups(job, settings)
    if settings.network_policy:
        objects.append(_network_policy(job, settings))
    return [*objects, kuberay.cluster(job, settings)] if job.status.ray_cluster == RayCluster.KUBERAY else objects


def pod(job: Job, settings: Settings, name: str, member: MemberRecord) -> Json:
    if job.status.ray_cluster == RayCluster.EXTERNAL:
        return submitter.pod(job, settings, name, member)
    return (ray.pod if job.status.ray_cluster else pytorch.pod)(job, settings, name, member)


def _network_policy(job: Job, settings: Settings) -> Json:
    """Return a policy that lets only the job's own pods in, since torch does not ask who connects."""
    own = {"matchLabels": {names.JOB_LABEL: job.name}}
    ingress = [{"from": [{"podSelector": own}]}, *settings.extra_ingress]
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": naming.metadata(job, naming.service_name(job)),
        "spec": {"podSelector": own, "policyTypes": ["Ingress"], "ingress": ingress},
    }
