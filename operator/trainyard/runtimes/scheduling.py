"""What Kueue, Volcano and the coscheduling plugin need to see a job's pods as one."""

from collections import Counter
from decimal import Decimal

from trainyard.api import names, roles
from trainyard.api.group import MemberRecord
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.api.pod_fields import amount
from trainyard.api.ray import MAIN_GROUP, RayCluster
from trainyard.api.spec import Spec
from trainyard.runtimes import naming
from trainyard.runtimes.groups import workers_of
from trainyard.runtimes.sizing import head_size
from trainyard.settings import Settings

KUEUE = "kueue.x-k8s.io"
QUEUE_LABEL, GROUP_LABEL = f"{KUEUE}/queue-name", f"{KUEUE}/pod-group-name"
MANAGED = f"{KUEUE}/managed"  # both a label and a finalizer
RETRIABLE = f"{KUEUE}/retriable-in-group"
VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name"
POD_GROUP_VERSIONS = {"Volcano": "scheduling.volcano.sh/v1beta1", "Coscheduling": "scheduling.x-k8s.io/v1alpha1"}


def is_interruptible(spec: Spec, settings: Settings) -> bool:
    own = spec.scheduling.interruptible if spec.scheduling else None
    return settings.interruptible if own is None else own


def marks(job: Job, settings: Settings, member: MemberRecord) -> Json:
    """Return a template that puts the pod in its queue or gang. Under KubeRay, Kueue admits the RayCluster instead."""
    scheduling, name = job.spec.scheduling, naming.pod_group_name(job)
    if not scheduling:
        return {}
    role, labels = roles.role_of(job.status.ray_cluster, member), dict[str, str]()
    annotations, spec = {}, {"priorityClassName": scheduling.priority_class_name}
    if scheduling.queue and job.status.ray_cluster != RayCluster.KUBERAY:
        labels |= {QUEUE_LABEL: scheduling.queue, GROUP_LABEL: name}
        annotations[f"{KUEUE}/pod-group-total-count"] = str(roles.group_size(job.status.ray_cluster, job.spec))
        kind = role.name if member.group in (None, MAIN_GROUP) else f"{role.name}-{member.group}"
        annotations[f"{KUEUE}/role-hash"] = kind  # Kueue's own would differ for a pod that avoids a node
    if scheduling.gang == "Volcano" and role != roles.DRIVER:
        annotations["scheduling.k8s.io/group-name"], spec["schedulerName"] = name, settings.volcano_scheduler
    elif scheduling.gang and role != roles.DRIVER:
        labels["scheduling.x-k8s.io/pod-group"], spec["schedulerName"] = name, settings.coscheduling_scheduler
    return {"metadata": {"labels": labels, "annotations": annotations}, "spec": spec}


def pod_groups(job: Job, settings: Settings) -> list[Json]:
    """Return the job's PodGroup in a list, which is empty unless the job names a gang scheduler."""
    scheduling = job.spec.scheduling
    if not (scheduling and scheduling.gang):
        return []
    sizes = [(kind.size, kind.least) for kind in workers_of(job.spec, settings) if kind.least]
    if job.status.ray_cluster:
        sizes.append((head_size(job.spec, settings.ray_head_requests), 1))
    total: Counter[str] = Counter()
    for size, pods in sizes:
        needs = size.resources["limits"] | size.resources["requests"]
        total.update({name: pods * int(1000 * amount(each)) for name, each in needs.items()})
    spec: Json = {
        "minMember": sum(pods for _, pods in sizes),
        "minResources": {name: format(Decimal(thousandths) / 1000, "f") for name, thousandths in total.items()},
    }
    if scheduling.gang == "Volcano":
        templates = (settings.pod_template, job.spec.pod_template or {})
        queues = [
            ((template.get("metadata") or {}).get("annotations") or {}).get(VOLCANO_QUEUE) for template in templates
        ]
        more = {"queue": queues[1] or queues[0], "priorityClassName": scheduling.priority_class_name}
        spec |= {field: value for field, value in more.items() if value}
    metadata = naming.metadata(job, naming.pod_group_name(job))
    metadata["labels"][names.JOB_UID_LABEL] = job.uid
    return [{"apiVersion": POD_GROUP_VERSIONS[scheduling.gang], "kind": "PodGroup", "metadata": metadata, "spec": spec}]
