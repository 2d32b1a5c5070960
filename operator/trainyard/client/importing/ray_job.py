"""Converting KubeRay's RayJob."""

import re

from trainyard.api.model import Json
from trainyard.client.importing import pods, programs, ray_cluster, runtime_env
from trainyard.client.importing.fields import Field

_NO_SUBMITTER = "Trainyard starts the driver itself"
_NO_RESERVATION = "the driver reserves nothing of Ray's: size its pod with ray.head.resources"
_NOT_CARRIED = {
    "submissionMode": _NO_SUBMITTER,
    "submitterConfig": _NO_SUBMITTER,
    "submitterPodTemplate": f"{_NO_SUBMITTER}: change its pod with ray.head.podTemplate",
    "jobId": "each attempt gets an ID of its own",
    "entrypointNumCpus": _NO_RESERVATION,
    "entrypointNumGpus": _NO_RESERVATION,
    "entrypointResources": _NO_RESERVATION,
    "deletionStrategy": "the cluster always ends with the job: ttlSecondsAfterFinished deletes the job too",
}


def spec_of(job: Field, queued: bool) -> Json:
    entrypoint = job["entrypoint"].text() or ""
    if not entrypoint.strip():
        raise ValueError(f"{job['entrypoint'].path} is missing: a TrainingJob needs a driver to run")
    for key, reason in _NOT_CARRIED.items():
        job[key].drop(reason)
    environment = runtime_env.read(job["runtimeEnvYAML"])
    if job["clusterSelector"]:
        spec = _existing(job)
    else:  # as in Ray, the environment's variables win over those of every container
        overridden = {variable["name"] for variable in environment["env"]}
        spec = ray_cluster.spec_of(job["rayClusterSpec"].required(), queued, overridden)
    spec |= environment | {"env": spec.get("env", []) + environment["env"]} | programs.for_ray(entrypoint)
    spec = pods.limited(
        spec,
        job["backoffLimit"].count(),
        activeSeconds=job["activeDeadlineSeconds"].count(),
        startupSeconds=job["preRunningDeadlineSeconds"].count(),
    )
    return spec | {"runtime": "Ray", "suspend": job["suspend"].flag() or None, "ttlSecondsAfterFinished": _ttl(job)}


def _existing(job: Field) -> Json:
    selector = job["clusterSelector"]["ray.io/cluster"].required()
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]*", name := selector.text() or ""):
        raise ValueError(f"{selector.path} is not the name of a RayCluster")
    job["rayClusterSpec"].drop("clusterSelector names an existing cluster")
    return {"ray": {"cluster": "External", "address": f"http://{name}-head-svc:8265"}}


def _ttl(job: Field) -> int | None:
    """Return the job's TTL. KubeRay's TTL deletes only the cluster, so its default of 0 must not become ours."""
    shutdown, ttl = job["shutdownAfterJobFinishes"], job["ttlSecondsAfterFinished"]
    if not shutdown.flag():
        shutdown.drop("a job's own cluster always ends with it")
        ttl.drop("it had no effect without shutdownAfterJobFinishes")
        return None
    if seconds := ttl.count():
        ttl.remark("kept, but it now deletes the job with its status, and the cluster ends at once")
    return seconds or None
