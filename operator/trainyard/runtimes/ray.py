"""The Ray runtime: pods in which the agent keeps a Ray node running."""

import math

from trainyard.api import roles
from trainyard.api.group import MemberRecord
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.api.pod_fields import amount
from trainyard.api.spec import Spec
from trainyard.runtimes import naming, paths, program
from trainyard.runtimes.environment import from_secret, variables
from trainyard.runtimes.head import head_templates
from trainyard.runtimes.pod import build_pod
from trainyard.runtimes.sizing import Size, head_size, size_of
from trainyard.settings import Settings

GCS_PORT = 6379
RAYLET_PORT = 6380
NOTICE = f"{paths.RUN}/ray-notice"
OBJECT_STORE_SHARE = 0.3  # Ray's own
SMALLEST_OBJECT_STORE = 80 * 2**20  # Ray refuses less than 75 MiB

SETTINGS: dict[str, object] = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": 0,
    "RAY_USAGE_STATS_REPORT_URL": "disabled",  # Ray sends one report even when they are off, unless this is no URL
    # Workers started ahead of a job lack its variables, so none would be used.
    "RAY_enable_worker_prestart": 0,
    "RAY_prestart_worker_first_driver": 0,
    # A lost node is noticed in 20 s, not in 65 s.
    "RAY_health_check_period_ms": 1000,
    "RAY_health_check_timeout_ms": 4000,
    "RAY_health_check_failure_threshold": 4,
    # A call to a worker there is given up in 30 s. Ray would let it hang for minutes.
    "RAY_grpc_client_keepalive_time_ms": 10_000,
    "RAY_grpc_client_keepalive_timeout_ms": 20_000,
}


def pod(job: Job, settings: Settings, name: str, member: MemberRecord) -> Json:
    spec, role = job.spec, roles.role_of(job.status.ray_cluster, member)
    workers = size_of(spec, settings)
    size = workers if role.counts else head_size(spec, settings.ray_head_requests)
    options = [
        f"--role={role.name}",
        *(f"--ray=--{option}={value}" for option, value in start_options(job, settings, role).items()),
        *program.provision_options(spec),
        *(program.preload_options(spec) + program.progress_options(spec) if role.drives else []),
    ]
    container = program.under_agent(options, program.words_of(spec) if role.drives else [])
    container["env"] = _environment(job, role, workers)
    if role.counts:
        worker = build_pod(job, settings, size, name, member, container)
        if saves_on_eviction(spec):
            _give_notice(worker["spec"]["containers"][0])
        return worker
    if workers.wants_cuda and not spec.image:  # every node of a Ray cluster must have the same libraries
        container["image"] = settings.cuda_trainer_image
    return build_pod(job, settings, size, name, member, container, head_templates(spec, size, workers))


def saves_on_eviction(spec: Spec) -> bool:
    """Return whether an evicted worker's pod needs its grace period for a checkpoint."""
    return bool(spec.trainer and spec.trainer.movielens and spec.checkpoint)


def _give_notice(container: Json) -> None:
    """Let the training workers save before the agent takes their Ray node down. A podTemplate's own hook wins."""
    hook = {
        "exec": {"command": ["python3", "-I", "-S", f"{paths.LIBRARY}/trainyard_agent/ray/eviction_notice.py", NOTICE]}
    }
    container["lifecycle"] = {"preStop": hook} | container.get("lifecycle", {})
    container["env"] = container["env"] + variables({"TRAINYARD_RAY_NOTICE": NOTICE})


def start_options(job: Job, settings: Settings, role: roles.Role) -> dict[str, str]:
    """Return the options of `ray start`. Without them, Ray would offer the host's GPUs, and no CPU for 500m."""
    size = size_of(job.spec, settings) if role.counts else head_size(job.spec, settings.ray_head_requests)
    memory = size.allowance("memory")
    store = min(OBJECT_STORE_SHARE * float(memory or math.inf), 0.9 * float(amount(size.shared_memory)))
    options: dict[str, object] = {
        "num-cpus": cpus(size) if role.counts else 0,
        "num-gpus": sum(size.gpus.values()),
        "object-store-memory": max(SMALLEST_OBJECT_STORE, int(store)),
    }
    if memory:
        options["memory"] = int(memory)
    if role.heads:
        dashboard = bool(job.spec.ray and job.spec.ray.dashboard)
        options |= {"port": GCS_PORT, "include-dashboard": str(dashboard).lower(), "dashboard-host": "127.0.0.1"}
    if role.adopted:
        options["node-manager-port"] = RAYLET_PORT
    return {option: str(value) for option, value in options.items()}


def cpus(size: Size) -> int:
    return max(1, math.ceil(size.allowance("cpu")))


def _environment(job: Job, role: roles.Role, workers: Size) -> list[Json]:
    spec = job.spec
    values = SETTINGS | {
        "TRAINYARD_RAY_WORKERS": spec.least_nodes * workers.processes,
        "TRAINYARD_RAY_CPUS": spec.least_nodes * cpus(workers),
        "TRAINYARD_RAY_GPUS": spec.least_nodes * sum(workers.gpus.values()),
        "TRAINYARD_RAY_DASHBOARD": 1 if spec.ray and spec.ray.dashboard else None,
        # With keys at hand, Arrow would still ask the cloud's metadata address for a region.
        "AWS_EC2_METADATA_DISABLED": "true" if spec.s3 and spec.s3.secret_name else None,
    }
    per_task = [{"name": "OMP_NUM_THREADS", "$patch": "delete"}] * role.counts  # Ray sets it to each task's CPUs
    if role == roles.DRIVER:
        token = [from_secret("RAY_AUTH_TOKEN", naming.ray_cluster_name(job), "auth_token")]
    else:  # KubeRay adds the token to its own pods. Other agents get it from the operator
        token = [] if role.adopted else variables({"RAY_AUTH_TOKEN_PATH": paths.RAY_TOKEN})
    return variables(values) + per_task + token
