"""How many GPUs, ranks and threads a pod has, and what it requests."""

import re
from dataclasses import dataclass
from decimal import Decimal

from trainyard.api import names
from trainyard.api.merge import merge
from trainyard.api.model import Json
from trainyard.api.pod_fields import Quantity, amount
from trainyard.api.ray import WorkerGroup
from trainyard.api.spec import Spec
from trainyard.settings import Settings

NVIDIA = re.compile(r"nvidia\.com/(gpu|mig-)")
"""The resource names of whole GPUs, time-sliced ones (gpu.shared) and MIG instances."""
GPU_CLAIM = re.compile(r"gpu|nvidia|cuda|\bmig\b")
"""Marks a DRA claim as one for GPUs by its names, since the operator cannot read the claim itself."""


@dataclass(frozen=True, slots=True)
class Size:
    gpus: dict[str, int]
    """The number of GPUs, by resource name."""
    processes: int
    resources: Json
    shared_memory: Quantity
    claims: tuple[str, ...] = ()
    """For each DRA claim of the training container, its name and that of its source."""

    @property
    def gpu_count(self) -> int:
        return sum(self.gpus.values())

    @property
    def has_nvidia(self) -> bool:
        asked = self.resources["requests"] | self.resources["limits"]
        return any(NVIDIA.match(name) and amount(count) for name, count in asked.items())

    @property
    def wants_cuda(self) -> bool:
        return bool(self.gpus) or self.has_nvidia or any(map(GPU_CLAIM.search, self.claims))

    def allowance(self, resource: str) -> Decimal:
        """Return the resource's limit, or else its request, or else zero."""
        return amount((self.resources["requests"] | self.resources["limits"]).get(resource, 0))

    @property
    def threads(self) -> int:
        """The number of threads that each rank may use."""
        return max(1, int(self.allowance("cpu") / self.processes))


def size_of(spec: Spec, settings: Settings) -> Size:
    size = sized(spec, settings.rank_requests)
    if settings.gpu_rank_requests and size.wants_cuda:
        return sized(spec, settings.rank_requests | settings.gpu_rank_requests)
    return size


def defaults_meant_for_cpus(spec: Spec, settings: Settings) -> dict[str, Quantity]:
    """Return the default requests that a GPU job gets because neither it nor the admin has named others."""
    bare = sized(spec, {})
    chosen = bare.resources["requests"] | bare.resources["limits"] | settings.gpu_rank_requests
    return {name: each for name, each in settings.rank_requests.items() if bare.wants_cuda and name not in chosen}


def head_size(spec: Spec, default_requests: dict[str, Quantity]) -> Size:
    own = Spec(resources=spec.head.resources, pod_template=spec.head.pod_template, gpu_resource=spec.gpu_resource)
    return sized(own, default_requests)


def group_spec(spec: Spec, group: WorkerGroup) -> Spec:
    """Return a spec from which the size of a Ray group's pods follows, as the main workers' does from the job's."""
    own = {name: getattr(group, name) for name in ("gpus_per_node", "resources", "pod_template")}
    return Spec(gpu_resource=spec.gpu_resource, **own)


def gpus_by_kind(spec: Spec) -> list[tuple[int, int]]:
    """Return the number of nodes and the GPUs of each, first for the main workers and then for each Ray group."""
    kinds = [(spec.nodes, spec), *((group.nodes, group_spec(spec, group)) for group in spec.groups)]
    return [(nodes, sized(kind, {}).gpu_count) for nodes, kind in kinds]


def sized(spec: Spec, rank_requests: dict[str, Quantity]) -> Size:
    asked = _asked(spec)
    requests, limits = dict(asked.get("requests", {})), dict(asked.get("limits", {}))
    gpus = _gpus(spec, requests | limits)
    processes = spec.processes_per_node or sum(gpus.values()) or 1
    for name, each in rank_requests.items():
        if name not in requests and name not in limits:  # a limit alone is also the request
            requests[name] = format((amount(each) * processes).normalize(), "f")
    return Size(
        gpus=gpus,
        processes=processes,
        resources={"requests": requests | gpus, "limits": limits | gpus},
        shared_memory=spec.shared_memory or limits.get("memory") or f"{2 * processes}Gi",
        claims=_claims(spec, asked),
    )


def _claims(spec: Spec, asked: Json) -> tuple[str, ...]:
    try:
        sources = ((spec.pod_template or {}).get("spec") or {}).get("resourceClaims") or []
        described = {source.get("name"): " ".join(map(str, source.values())) for source in sources}
        return tuple(described.get(claim.get("name"), "") for claim in asked.get("claims") or [])
    except (AttributeError, TypeError):
        raise ValueError("podTemplate must give resourceClaims and claims as lists, such as [{name: gpu}]") from None


def _asked(spec: Spec) -> Json:
    """Return the spec's resources, with those that its podTemplate gives the training container."""
    container = {"name": names.CONTAINER, "resources": spec.resources.to_json() if spec.resources else {}}
    pod = merge({"spec": {"containers": [container]}}, spec.pod_template or {})
    match pod:
        case {"spec": {"containers": [{"name": names.CONTAINER} as merged, *_]}}:
            resources = merged.get("resources")
        case _:
            raise ValueError(f"podTemplate must keep the container named {names.CONTAINER}")
    kinds = ("requests", "limits")
    if not isinstance(resources, dict) or not all(isinstance(resources.get(kind, {}), dict) for kind in kinds):
        raise ValueError("podTemplate must give resources as requests and limits, such as {limits: {memory: 4Gi}}")
    return resources


def _gpus(spec: Spec, asked: Json) -> dict[str, int]:
    gpus = {name: int(amount(count)) for name, count in asked.items() if spec.names_gpu(name)}
    if spec.gpus_per_node is not None:
        wanted = {spec.gpu_resource: spec.gpus_per_node}
        if gpus and gpus != wanted:
            found = ", ".join(f"{count} {name}" for name, count in gpus.items())
            raise ValueError(
                f"gpusPerNode asks for {spec.gpus_per_node} {spec.gpu_resource}, but resources for {found}: keep one"
            )
        gpus = wanted
    return {name: count for name, count in gpus.items() if count}
