"""Reading a pod template, and spreading it over a spec's typed fields and its podTemplate."""

from dataclasses import dataclass

from trainyard.api import names
from trainyard.api.model import Json
from trainyard.api.pod_fields import amount
from trainyard.api.spec import DEFAULT_GPU
from trainyard.client.importing import metadata
from trainyard.client.importing.fields import Field, filled
from trainyard.client.importing.volumes import SHARED_MEMORY, typed_volumes

_SET_PER_POD = "Trainyard sets it for each pod"
_NOT_CARRIED = {
    "restartPolicy": "the whole group restarts together, up to restart.maxFailures",
    "hostname": _SET_PER_POD,
    "subdomain": _SET_PER_POD,
    "schedulerName": metadata.NO_GANG,
    "schedulingGates": "nothing would lift them: use suspend",
}
_RENDEZVOUS = ("MASTER_ADDR", "MASTER_PORT", "PET_MASTER_ADDR", "PET_MASTER_PORT", "PET_RDZV_ENDPOINT", "RAY_ADDRESS")
_SHAPES = {"env": "name", "volumes": "name", "volumeMounts": "mountPath", "initContainers": "name"}


@dataclass(frozen=True, slots=True)
class PodTemplate:
    """A pod template, with the training container kept apart from the rest."""

    metadata: Json
    spec: Json
    """The pod's spec, whose `containers` are only the sidecars."""
    container: Json
    """The container that trains, without its name."""

    def to_json(self) -> Json:
        main = [{"name": names.CONTAINER, **self.container}] if self.container else []
        spec = filled(self.spec | {"containers": main + self.spec.get("containers", [])})
        return filled({"metadata": self.metadata, "spec": spec})


def main_container(template: Field, name: str | None = None) -> Field:
    """Return the container of that name, else the first."""
    containers = template["spec"]["containers"].required().items()
    return next((container for container in containers if container["name"].peek(str) == name), containers[0])


def read(template: Field, main: Field) -> PodTemplate:
    spec = template["spec"]
    drop_operators_own(spec)
    for key, identity in _SHAPES.items():
        for item in (*spec[key].items(), *main[key].items()):
            item[identity].required().peek(str)
    for key in ("nodeSelector", "affinity"):
        spec[key].peek(dict)
    sidecars = [container for container in spec["containers"].items() if container is not main]
    for other in (*sidecars, *spec["initContainers"].items()):
        if other["name"].required().peek(str) == names.CONTAINER:
            raise ValueError(f"{other.path} is named {names.CONTAINER}, as the training container will be")
        for mount in other["volumeMounts"].items():
            mount["name"].required().peek(str)
    drop_rendezvous(main["env"])
    container = {key: value for key, value in main.required().take().items() if key != "name"}
    container["resources"] = resources_of(main["resources"])
    rest = spec.take() | {"containers": [sidecar.take() for sidecar in sidecars]}
    return PodTemplate(metadata.of_pod(template["metadata"]), filled(rest), filled(container))


def drop_operators_own(spec: Field) -> None:
    for key, reason in _NOT_CARRIED.items():
        spec[key].drop(reason)


def drop_rendezvous(env: Field) -> None:
    for variable in env.items():
        if variable["name"].value in _RENDEZVOUS:
            variable.drop("Trainyard sets the rendezvous address for each attempt")


def resources_of(resources: Field) -> Json:
    """Return the requests and limits, with fractions as text. A pod may have 0.5, but a custom resource may not."""
    resources["claims"].drop("put it in podTemplate, beside the pod's resourceClaims")
    found: Json = {"requests": {}, "limits": {}}
    for key, field in resources.entries().items():
        if key not in (*found, "claims"):
            field.drop("resources are requests and limits")
    for kind, quantities in found.items():
        for name, field in resources[kind].entries().items():
            try:
                amount(field.take())
            except ValueError as error:
                raise ValueError(f"{field.path}: {error}") from None
            quantities[name] = str(field.value) if isinstance(field.value, float) else field.value
    return filled(found)


def spec_fields(pod: PodTemplate, keep_volumes: bool = False) -> Json:
    """Return the spec's fields for a pod template: typed ones where there are any, and podTemplate for the rest.

    `keep_volumes` leaves the volumes in podTemplate, where a second template can refer to them by name.
    """
    spec, container = dict(pod.spec), dict(pod.container)
    typed = {key: container.pop(key, None) for key in ("image", "command", "args", "env", "envFrom")}
    typed |= {key: spec.pop(key, None) for key in ("nodeSelector", "tolerations")}
    typed |= size_fields(container.pop("resources", {}))
    typed["timeouts"] = filled({"graceSeconds": spec.pop("terminationGracePeriodSeconds", None)})
    if not keep_volumes:
        fields, spec["volumes"], container["volumeMounts"] = typed_volumes(spec, container.get("volumeMounts", []))
        typed |= fields
    return filled(typed | {"podTemplate": PodTemplate(pod.metadata, filled(spec), filled(container)).to_json()})


def without_shared_memory(pod: PodTemplate) -> tuple[PodTemplate, Json]:
    """Return the pod without its /dev/shm, if Trainyard's own can stand for that, and the field `sharedMemory`."""
    mounts = pod.container.get("volumeMounts", [])
    backing = [mount.get("name") for mount in mounts if mount["mountPath"] == SHARED_MEMORY]
    volumes = [volume for volume in pod.spec.get("volumes", []) if volume["name"] in backing]
    fields, _, other_mounts = typed_volumes(pod.spec | {"volumes": volumes}, mounts)
    if "sharedMemory" not in fields or fields.pop("volumes"):
        return pod, {}
    spec = pod.spec | {"volumes": [volume for volume in pod.spec["volumes"] if volume not in volumes]}
    container = pod.container | {"volumeMounts": other_mounts}
    return PodTemplate(pod.metadata, filled(spec), filled(container)), filled(fields)


def size_fields(resources: Json) -> Json:
    """Return the fields gpusPerNode, gpuResource and resources for a container's requests and limits."""
    asked = resources.get("requests", {}) | resources.get("limits", {})
    gpus = [name for name in asked if name.endswith("/gpu")]
    if len(gpus) != 1:
        return {"resources": resources}
    [gpu] = gpus
    if len({amount(each[gpu]) for each in resources.values() if gpu in each} | {int(amount(asked[gpu]))}) > 1:
        raise ValueError(f"the request and the limit of {gpu} must be the same whole number")
    rest = {kind: {name: value for name, value in each.items() if name != gpu} for kind, each in resources.items()}
    count = int(amount(asked[gpu])) or None
    return {
        "gpusPerNode": count,
        "gpuResource": gpu if count and gpu != DEFAULT_GPU else None,
        "resources": filled(rest),
    }


def limited(spec: Json, failures: int | None, **timeouts: int | None) -> Json:
    """Return the spec with a limit on failures and with deadlines. A deadline of 0 stands for none."""
    deadlines = {name: seconds for name, seconds in timeouts.items() if seconds}
    return spec | {"restart": filled({"maxFailures": failures}), "timeouts": spec.get("timeouts", {}) | deadlines}
