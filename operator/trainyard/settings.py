"""What the admin decides. The chart passes it as JSON in TRAINYARD_SETTINGS."""

from typing import Literal

from pydantic import Field

from trainyard.api.model import Json, Model
from trainyard.api.pod_fields import Quantity


class Settings(Model):
    name: str = "trainyard"
    """The name of the operator's Service and Lease, and the start of its Secret's name."""
    namespace: str = "trainyard-system"
    watch_namespaces: list[str] = Field(default_factory=list)
    """The namespaces whose jobs the operator runs. Empty means all."""
    channel_port: int = 8443
    health_port: int = 8080
    certificate_seconds: int = Field(30 * 86400, ge=10)
    log_format: Literal["json", "text"] = "json"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    agent_image: str
    trainer_image: str
    cuda_trainer_image: str
    image_pull_policy: str = "IfNotPresent"
    s3_endpoint: str | None = None
    s3_region: str | None = None
    store: str | None = None
    rank_requests: dict[str, Quantity] = Field(default_factory=dict)
    gpu_rank_requests: dict[str, Quantity] = Field(default_factory=dict)
    """The default requests of a rank that has a GPU, which override rank_requests."""
    interruptible: bool = False
    ray_head_requests: dict[str, Quantity] = Field(default_factory=dict)
    pod_security_context: Json = Field(default_factory=dict)
    pod_template: Json = Field(default_factory=dict)
    """Defaults for each job's pods, for the fields that neither the operator nor the job sets."""
    network_policy: bool = False
    extra_ingress: list[Json] = Field(default_factory=list)
    volcano_scheduler: str = "volcano"
    coscheduling_scheduler: str = "scheduler-plugins-scheduler"
    silence_seconds: float = 20
    """A node counts as lost once its agent has been silent for this long while the operator was listening."""
    probe_seconds: float = 4
    """A silent node that answers no other member's probes counts as lost after this long. 0 turns probing off."""

    local: bool = False
    """Whether the pods are processes on the user's machine, where they share every folder and all folders last."""
    channel_ca: str = ""
    """The channel's CA certificate, which the operator fills in at its start."""

    @property
    def channel_host(self) -> str:
        """The host name of the operator's Service. A pod's search path adds the cluster's domain."""
        return f"{self.name}.{self.namespace}.svc"

    @property
    def scopes(self) -> list[str | None]:
        """Where to list and watch. None is the whole cluster."""
        return [*dict.fromkeys(self.watch_namespaces)] or [None]
