"""The part of a spec that says where a Ray job runs."""

from enum import StrEnum
from typing import ClassVar

from pydantic import Field

from trainyard.api.model import Location, Model, Schemaless, cel
from trainyard.api.pod_fields import Name, Resources, Toleration
from trainyard.api.recovery import MAX_SECONDS
from trainyard.api.size import MAX_NODES

MAIN_GROUP = "workers"
"""The name of the group that the spec's own nodes, GPUs and resources describe."""
MAX_GROUPS = 16
AUTOSCALES = "has({0}.groups) && {0}.groups.exists(group, has(group.maxNodes))"
"""Spec.autoscales, in CEL."""
NEEDS_KUBERAY = (
    "maxNodes needs KubeRay's autoscaler: install KubeRay and set ray.cluster: KubeRay, or leave maxNodes out"
)


class RayCluster(StrEnum):
    PODS = "Pods"
    KUBERAY = "KubeRay"
    EXTERNAL = "External"


class Head(Model):
    """The pods that do not train: Ray's head, and the pod of the driver or the submitter."""

    resources: Resources | None = None
    """Requests and limits. Default: the chart's."""
    pod_template: Schemaless | None = None
    """Merged over these pods after spec.podTemplate, whose resources they do not take."""


class WorkerGroup(Model):
    """A further kind of Ray worker, beside those that the spec's nodes, gpusPerNode and resources describe."""

    rules: ClassVar[dict[str, str]] = {
        f"!(self.name in ['{MAIN_GROUP}', 'headgroup'])": (
            f"{MAIN_GROUP} and headgroup name the job's main workers and its head: choose another name"
        ),
        "has(self.maxNodes) || self.nodes > 0": "a group with nodes: 0 needs maxNodes, or it would never have a worker",
        "!has(self.maxNodes) || self.maxNodes >= self.nodes": "maxNodes must be at least nodes",
        "has(self.maxNodes) || !has(self.idleSeconds)": "idleSeconds is for a group with maxNodes",
    }

    name: str = Field(max_length=40, pattern=r"^[a-z]([-a-z0-9]*[a-z0-9])?$")
    """The value of the label trainyard.dev/group, on the group's pods and on its Ray nodes."""
    nodes: int = Field(1, ge=0, le=MAX_NODES)
    """The group's workers. With maxNodes, it is the fewest, and may be 0."""
    max_nodes: int | None = Field(None, ge=1, le=MAX_NODES)
    """Lets KubeRay's autoscaler add workers up to this number when tasks wait, and remove idle ones."""
    idle_seconds: int | None = Field(None, ge=0, le=MAX_SECONDS)
    """How long a worker may be idle before the autoscaler removes it. Default: 60."""
    gpus_per_node: int | None = Field(None, ge=0, le=256)
    """GPUs for each pod. Default: none."""
    resources: Resources | None = None
    """Requests and limits of each pod. Default: the chart's, and not the job's."""
    node_selector: dict[str, str] | None = None
    """Labels that a node must have. Default: the job's. An empty mapping allows any node."""
    tolerations: list[Toleration] | None = None
    """Taints that the pods accept. Default: the job's."""
    pod_template: Schemaless | None = None
    """Merged over these pods after spec.podTemplate, whose resources they do not take."""


class Ray(Model):
    """The Ray cluster of a job whose runtime is Ray."""

    rules: ClassVar[dict[str, str]] = {
        "has(self.address) == (has(self.cluster) && self.cluster == 'External')": (
            "address and cluster: External go together"
        ),
        "has(self.address) || !(has(self.secretName) || self.insecureSkipVerify || self.forwardSecrets)": (
            "secretName, insecureSkipVerify and forwardSecrets are for cluster: External"
        ),
        "!has(self.address) || self.address.startsWith('https://') || !(has(self.secretName) || self.forwardSecrets)": (
            "credentials are only sent to an https:// address"
        ),
        "!(has(self.address) && has(self.groups))": "an external Ray cluster has its own workers: leave groups out",
        "!has(self.groups) || self.groups.all(one, self.groups.exists_one(other, other.name == one.name))": (
            "each group needs a name of its own"
        ),
        f"!(has(self.cluster) && self.cluster == 'Pods' && {AUTOSCALES.format('self')})": NEEDS_KUBERAY,
    }

    cluster: RayCluster | None = None
    """Pods of the job's own, a RayCluster for the KubeRay operator, or an existing cluster.
    Default: KubeRay where its CRD is installed or a group has maxNodes, else Pods."""
    head: Head | None = None
    groups: list[WorkerGroup] | None = Field(
        None,
        max_length=MAX_GROUPS,
        json_schema_extra=cel(
            {
                f"self.map(group, has(group.maxNodes) ? group.maxNodes : group.nodes).sum() <= {MAX_NODES}": (
                    f"the groups may have {MAX_NODES} workers together"
                )
            }
        ),
    )
    """Further kinds of worker, such as CPU workers for Ray Data beside GPU workers for Ray Train."""
    dashboard: bool = False
    """Start Ray's dashboard, which its state API needs, on the head's loopback port 8265."""
    address: Location | None = Field(None, pattern=r"^https?://[^\s/?#]+[^\s?#]*$")
    """External: the Ray Jobs endpoint."""
    secret_name: Name | None = None
    """External: a Secret with the keys username and password, or token; and ca.crt for a private authority."""
    insecure_skip_verify: bool = False
    """External: accept any certificate."""
    forward_secrets: bool = False
    """External: also send the variables that come from Secrets. Whoever can list that cluster's jobs can read them."""
