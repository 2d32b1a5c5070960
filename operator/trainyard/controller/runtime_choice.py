"""Chooses a job's runtime. No other module of the core imports the folder ray/."""

from trainyard.api.job import Job
from trainyard.controller.ray.runtime import RayRuntime
from trainyard.controller.runtime import Runtime

PYTORCH, RAY = Runtime(), RayRuntime()


def runtime_of(job: Job) -> Runtime:
    """Return the job's runtime. The status counts too, since a spec that cannot be read names no runtime."""
    return RAY if job.spec.uses_ray or job.status.ray_cluster else PYTORCH


def needs_kuberay_lookup(job: Job) -> bool:
    """Return whether the job's next pass needs to know if KubeRay is installed."""
    named = job.status.ray_cluster or (job.spec.ray and job.spec.ray.cluster)
    return job.spec.uses_ray and not (named or job.status.finished)
