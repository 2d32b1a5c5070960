"""The Ray runtime: pods in which the agent keeps a Ray node running."""

import json
import math

from trainyard.api import names, roles
from trainyard.api.group import MemberRecord
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.api.pod_fields import amount
from trainyard.api.spec import Spec
from trainyard.runtimes import naming, paths, program
from trainyard.runtimes.environment import from_secret, variables
from trainyard.runtimes.groups import Workers, workers_of
from trainyard.runtimes.other_pods import group_templates, head_templates
from trainyard.runtimes.pod import build_pod
from trainyard.runtimes.sizing import Size, head_size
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
    kinds, size = workers_of(spec, settings), _size(job, settings, member)
    options = [
        f"--role={role.name}",
        *(f"--ray=--{option}={value}" for option, value in start_options(job, settings, member).items()),
        *(f"--ray=--labels={label}={value}" for label, value in group_labels(spec, member).items()),
        *program.provision_options(spec),
        *(program.preload_options(spec) + program.progress_options(spec) if role.drives else []),
    ]
    container = program.under_agent(options, program.words_of(spec) if role.drives else [])
    container["env"] = _environment(job, member, kinds)
    if not spec.image and any(kind.size.wants_cuda for kind in kinds):  # all nodes must have the same libraries
        container["image"] = settings.cuda_trainer_image
    if not role.counts:
        return build_pod(job, settings, size, name, member, container, head_templates(spec, size, kinds[0].size))
    group = _kind_of(member, kinds).group
    worker = build_pod(
        job, settings, size, name, member, container, group_templates(spec, size, group) if group else ()
    )
    worker["metadata"]["labels"] |= group_labels(spec, member)
    if saves_on_eviction(spec):
        _give_notice(worker["spec"]["containers"][0])
    return worker


def group_labels(spec: Spec, member: MemberRecord) -> dict[str, str]:
    """Return the label by which a task chooses a kind of worker, and the operator knows a pod's group."""
    return {names.WORKER_GROUP_LABEL: member.group} if spec.groups and member.group else {}


def _kind_of(member: MemberRecord, kinds: list[Workers]) -> Workers:
    return next((kind for kind in kinds if kind.name == member.group), kinds[0])


def _size(job: Job, settings: Settings, member: MemberRecord) -> Size:
    if roles.role_of(job.status.ray_cluster, member).counts:
        return _kind_of(member, workers_of(job.spec, settings)).size
    return head_size(job.spec, settings.ray_head_requests)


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


def start_options(job: Job, settings: Settings, member: MemberRecord) -> dict[str, str]:
    """Return the options of `ray start`. Without them, Ray would offer the host's GPUs, and no CPU for 500m."""
    role, size = roles.role_of(job.status.ray_cluster, member), _size(job, settings, member)
    memory = size.allowance("memory")
    store = min(OBJECT_STORE_SHARE * float(memory or math.inf), 0.9 * float(amount(size.shared_memory)))
    options: dict[str, object] = {
        "num-cpus": cpus(size) if role.counts else 0,
        "num-gpus": size.gpu_count,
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


def _environment(job: Job, member: MemberRecord, kinds: list[Workers]) -> list[Json]:
    spec, role, own = job.spec, roles.role_of(job.status.ray_cluster, member), _kind_of(member, kinds).group
    offers = {kind.name: {"nodes": kind.most, "CPU": cpus(kind.size), "GPU": kind.size.gpu_count} for kind in kinds}
    values = SETTINGS | {
        "TRAINYARD_RAY_WORKERS": kinds[0].least * kinds[0].size.processes,
        "TRAINYARD_RAY_CPUS": sum(offer["nodes"] * offer["CPU"] for offer in offers.values()),
        "TRAINYARD_RAY_GPUS": sum(offer["nodes"] * offer["GPU"] for offer in offers.values()),
        "TRAINYARD_RAY_GROUPS": json.dumps(offers) if spec.groups else None,
        "TRAINYARD_RAY_AUTOSCALED": 1 if own and own.max_nodes else None,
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
