"""The requests that carry out a plan's actions. Each action may be repeated without harm."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.api.reasons import Reason
from trainyard.cluster.client import JOBS, PODS, ApiError, Client, Resource
from trainyard.cluster.state import State
from trainyard.controller.observation import Refusal
from trainyard.controller.plan import Actions, Prune
from trainyard.controller.pods.state import PodState
from trainyard.runtimes.scheduling import MANAGED, RETRIABLE

AT_ONCE = 16
GONE_OR_REPLACED = (404, 409)
OPTIONAL_KINDS = {  # the reason if the kind's CRD is missing, and how a job can do without
    "RayCluster": (Reason.KUBE_RAY_MISSING, "a job with ray.cluster: Pods and no maxNodes needs none"),
    "PodGroup": (Reason.GANG_SCHEDULER_MISSING, "a job without scheduling.gang needs none"),
}
T = TypeVar("T")


class Refused(Exception):
    """The API server will not create one of the job's children."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


async def perform(client: Client, state: State, job: Job, actions: Actions) -> None:
    """Carry out all the actions, or raise Refused or ApiError."""

    async def create(body: Json) -> None:
        try:
            created = await client.create(body)
        except ApiError as error:
            if body["kind"] in OPTIONAL_KINDS and error.code == 404 and "namespaces" not in error.message:
                raise Refused(_missing(body)) from error
            _raise_unless_there(error, probably_exists=actions.shared_exist and body["kind"] != "Pod")
            return
        if body["kind"] == "Pod":
            state.pods.put(PodState.parse(created))

    await _prune(client, state, job, actions.prune)  # first, or KubeRay would replace the pods that are deleted next
    await change_pods(client, state, actions)
    await _each(create, actions.shared)
    await _each(create, actions.create[:1])  # alone: if it is refused, the others would be too
    await _each(create, actions.create[1:])
    if actions.delete_job:
        unchanged = {"preconditions": {"uid": job.uid, "resourceVersion": str(job.version)}}
        await client.request("DELETE", JOBS.path(job.namespace, job.name), unchanged)


async def change_pods(client: Client, state: State, actions: Actions) -> None:
    """Delete and patch pods. Each request names the pod's UID, so a later pod of the same name is not touched."""

    async def change(request: tuple[str, PodState, Json]) -> None:
        method, pod, body = request
        try:
            state.pods.put(PodState.parse(await client.request(method, PODS.path(pod.namespace, pod.name), body)))
        except ApiError as error:
            if error.code not in GONE_OR_REPLACED:
                raise

    def patches(pods: Sequence[PodState], metadata: Json, **more: Json) -> list[tuple[str, PodState, Json]]:
        return [("PATCH", pod, {"metadata": {"uid": pod.uid} | metadata, **more}) for pod in pods]

    requests: list[tuple[str, PodState, Json]] = [
        (
            "DELETE",
            removal.pod,
            {"preconditions": {"uid": removal.pod.uid}, "gracePeriodSeconds": removal.grace_seconds},
        )
        for removal in actions.delete
    ]
    requests += patches(actions.end, {}, spec={"activeDeadlineSeconds": 1})
    requests += patches(actions.remove_finalizer, {"$deleteFromPrimitiveList/finalizers": [MANAGED]})
    requests += patches(actions.mark_final, {"annotations": {RETRIABLE: "false"}})
    for pod, rank in actions.relabel:
        requests += patches([pod], {"labels": {names.NODE_RANK_LABEL: None if rank is None else str(rank)}})
    await _each(change, requests)


async def _prune(client: Client, state: State, job: Job, prunes: tuple[Prune, ...]) -> None:
    """Delete the job's RayClusters and PodGroups other than the wanted ones.

    These kinds are not watched, since their CRDs may come and go. So each leader prunes blindly, once for each name.
    """
    job_state = state.job_states.get(job.uid)
    if not job_state or job_state.pruned == prunes:
        return
    for prune in prunes:
        path = Resource.of({"apiVersion": prune.api_version, "kind": prune.kind}).path(job.namespace)
        own, others = f"{names.JOB_UID_LABEL}={job.uid}", f"metadata.name!={prune.name or ''}"
        try:
            await client.request("DELETE", path, labelSelector=own, fieldSelector=others)
        except ApiError as error:
            if error.code != 404:
                raise
    job_state.pruned = prunes


def _missing(body: Json) -> Refusal:
    (reason, alternative), resource = OPTIONAL_KINDS[body["kind"]], Resource.of(body)
    crd = f"{resource.plural}.{resource.api_version.partition('/')[0]}"
    message = f"The CRD {crd} is not installed. The job starts once it is; {alternative}."
    return Refusal(message, permanent=False, reason=reason)


def _raise_unless_there(error: ApiError, probably_exists: bool) -> None:
    """Raise for a failed creation unless the object exists. A full quota refuses even an object that exists."""
    if (error.code == 409 and "already exists" in error.message) or (
        probably_exists and "exceeded quota" in error.message
    ):
        return
    # Admission webhooks deny with 400 or 403, and a webhook that is down gives 500.
    if error.code in (400, 403, 404, 413, 422) or "webhook" in error.message:
        permanent = error.code in (400, 413, 422) and "denied" not in error.message
        raise Refused(Refusal(error.message, permanent)) from error
    raise error


async def _each(act: Callable[[T], Awaitable[None]], items: Sequence[T]) -> None:
    """Act on the items in batches. Raise the first error only when no request is still under way."""
    for start in range(0, len(items), AT_ONCE):
        for result in await asyncio.gather(*map(act, items[start : start + AT_ONCE]), return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
