"""Look-ups of why a pod, a RayCluster or a Kueue Workload is stuck, which the operator's watches do not show."""

from trainyard.api.text import plain
from trainyard.cluster.client import EVENTS, ApiError, Client, Resource
from trainyard.controller.plan import Subject
from trainyard.controller.pods.complaints import Obstacle, explain
from trainyard.runtimes.scheduling import KUEUE

# These Events name no cause. The first three follow an Event that does, and a probe fails whatever holds a pod up.
UNINFORMATIVE = ("Error: ErrImagePull", "Error: ImagePullBackOff", "Back-off pulling", "Readiness probe")
WORKLOADS = [Resource(f"{KUEUE}/{version}", "workloads") for version in ("v1beta2", "v1beta1")]


async def look_up(client: Client, namespace: str, subject: Subject) -> Obstacle | None:
    """Return the obstacle in a pod's last kubelet Event, a RayCluster's last warning or a Workload's conditions."""
    if subject.kind == "Workload":
        return await _of_workload(client, namespace, subject.name)
    if subject.kind == "Pod":
        selector = f"involvedObject.uid={subject.uid},source=kubelet"
    else:
        selector = f"involvedObject.kind=RayCluster,involvedObject.name={subject.name},type=Warning"
    listing = await client.request("GET", EVENTS.path(namespace), fieldSelector=selector)
    informative = [event for event in listing["items"] if not event.get("message", "").startswith(UNINFORMATIVE)]
    last = max(informative, key=lambda event: int(event["metadata"]["resourceVersion"]), default=None)
    return explain(last["reason"], last["message"]) if last and last["type"] == "Warning" else None


async def _of_workload(client: Client, namespace: str, name: str) -> Obstacle | None:
    for resource in WORKLOADS:
        try:
            workload = await client.request("GET", resource.path(namespace, name))
        except ApiError as error:
            if error.code not in (403, 404):
                raise
            continue
        for condition in workload.get("status", {}).get("conditions", []):
            if condition["type"] in ("QuotaReserved", "Admitted") and condition["status"] == "False":
                return Obstacle(condition["reason"], plain(condition["message"]))
    return None
