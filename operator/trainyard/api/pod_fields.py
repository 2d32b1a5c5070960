"""The parts of a pod that a TrainingJob spells out, typed so that a typo is refused at apply."""

import re
from decimal import Decimal
from typing import Annotated, ClassVar, Literal

from pydantic import Field, StringConstraints, WithJsonSchema

from trainyard.api.model import Model

MAX_QUANTITY = 64
"""Characters, where no schema has bounded them. A mismatch takes the pattern quadratic time."""
_QUANTITY = r"^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$"
_DECIMAL_UNITS = {unit: Decimal(1000) ** power for power, unit in enumerate([*"num", "", *"kMGTPE"], start=-3)}
_UNITS = _DECIMAL_UNITS | {f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", start=1)}

Quantity = Annotated[
    int | str,
    WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": _QUANTITY, "maxLength": 32, "minimum": 0}),
]
Name = Annotated[str, StringConstraints(min_length=1, max_length=253)]


def amount(quantity: object) -> Decimal:
    """The number that a Kubernetes quantity such as 500m or 2Gi stands for."""
    text = str(quantity)
    if len(text) > MAX_QUANTITY or not (match := re.fullmatch(_QUANTITY, text)):
        raise ValueError(f"{quantity!r:.80} is not a quantity such as 2, 500m or 4Gi")
    number, unit = match[1], match[2] or ""
    return Decimal(number) * _UNITS[unit] if unit in _UNITS else Decimal(number + unit)


class Resources(Model):
    """Requests and limits, as on a container."""

    requests: dict[str, Quantity] | None = Field(None, max_length=32)
    """What the scheduler reserves for each pod."""
    limits: dict[str, Quantity] | None = Field(None, max_length=32)
    """What each pod may use at most."""


class Source(Model):
    """A Secret or ConfigMap in the job's namespace."""

    name: Name
    """Its name."""
    optional: bool | None = None
    """Start even if it is missing."""


class KeyOfSource(Source):
    """One key of a Secret or ConfigMap in the job's namespace."""

    key: Name
    """The key to read."""


class PodField(Model):
    """A field of the pod."""

    field_path: Name
    """The field, such as spec.nodeName."""
    api_version: Name | None = None
    """The version that the path is written in. Default: v1."""


class ResourceField(Model):
    """A request or limit of a container."""

    resource: Name
    """Which one, such as limits.memory."""
    container_name: Name | None = None
    """The container. Default: the training container."""
    divisor: Quantity | None = None
    """The unit to give it in."""


class EnvSource(Model):
    """Where a variable's value comes from."""

    secret_key_ref: KeyOfSource | None = None
    """A key of a Secret."""
    config_map_key_ref: KeyOfSource | None = None
    """A key of a ConfigMap."""
    field_ref: PodField | None = None
    resource_field_ref: ResourceField | None = None


class EnvVar(Model):
    """An environment variable."""

    name: Name
    """Its name."""
    value: str | None = None
    """Its value. $(NAME) stands for an earlier variable."""
    value_from: EnvSource | None = None


class EnvFrom(Model):
    """Variables from every key of a Secret or ConfigMap."""

    prefix: Name | None = None
    """Put before each key."""
    secret_ref: Source | None = None
    """The Secret."""
    config_map_ref: Source | None = None
    """The ConfigMap."""


class Toleration(Model):
    """A node taint that the pods accept."""

    key: str | None = None
    """The taint's key. Empty means every taint."""
    operator: Literal["Equal", "Exists"] | None = None
    """Whether the value must be equal (the default) or the key only exist."""
    value: str | None = None
    """The taint's value."""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The taint's effect. Empty means every effect."""
    toleration_seconds: int | None = None
    """How long a pod stays after a NoExecute taint appears."""


class Volume(Model):
    """A claim or a ConfigMap, mounted in every pod."""

    rules: ClassVar[dict[str, str]] = {
        "has(self.claimName) != has(self.configMap)": "give exactly one of claimName and configMap",
        "self.mountPath.startsWith('/')": "mountPath must start with /",
    }

    mount_path: str = Field(min_length=1, max_length=1024)
    """Where it appears in the training container."""
    claim_name: Name | None = None
    """A PersistentVolumeClaim. With several nodes it must be one that all of them can mount."""
    config_map: Name | None = None
    """A ConfigMap, each key a file."""
    sub_path: str | None = Field(None, max_length=1024)
    """Mount only this path of the volume."""
    read_only: bool | None = None
    """Mount it read-only."""
