"""Making a converted TrainJob and its template add up to what the TrainJob and its runtime did."""

from trainyard.api.merge import merge
from trainyard.api.model import Json
from trainyard.api.spec import DEFAULT_GPU
from trainyard.client.importing import pods
from trainyard.client.importing.fields import Field, filled
from trainyard.client.importing.pods import PodTemplate
from trainyard.client.importing.training_runtime import Runtime


def spec_fields(pod: PodTemplate, runtime: Runtime, reference: Field) -> Json:
    """Return the spec's fields for what a TrainJob lays over its runtime's pod. Remarks go on `reference`."""
    in_template = _volume_names(runtime.spec.get("podTemplate", {}).get("spec", {}))
    own = _volume_names(pod.spec)
    whole = _with_runtimes_volumes(pod, runtime.pod, in_template)
    spec = pods.spec_fields(whole, keep_volumes=bool(own & in_template))
    untyped = _volume_names(spec.get("podTemplate", {}).get("spec", {}))
    for volume in runtime.pod.spec.get("volumes", []):
        if volume["name"] in (own & untyped) - in_template and "emptyDir" not in volume:
            reference.remark(f"the job replaces the volume {volume['name']!r}, but the template's must still exist")
    for name in sorted(_mounted_names(whole) - _volume_names(whole.spec) - in_template):
        reference.remark(f"the job mounts {name!r}, which is no volume of the template: add it to podTemplate")
    timeouts = filled({"graceSeconds": runtime.grace_seconds}) | spec.get("timeouts", {})
    return spec | _gpus(pod, spec, runtime.spec) | {"template": runtime.template, "timeouts": timeouts}


def _with_runtimes_volumes(pod: PodTemplate, runtime: PodTemplate, in_template: set[str]) -> PodTemplate:
    """Return the job's pod with the runtime's volumes that it mounts, and the mounts of those that it replaces.

    A volume that became an entry of the template's `volumes` has lost the name by which the job refers to it.
    """
    mounted, replaced = _mounted_names(pod) - in_template, _volume_names(pod.spec) - in_template
    volumes = [volume for volume in runtime.spec.get("volumes", []) if volume["name"] in mounted]
    mounts = [mount for mount in runtime.container["volumeMounts"] if mount["name"] in replaced]
    spec = merge({"volumes": volumes}, pod.spec)
    return PodTemplate(pod.metadata, spec, merge({"volumeMounts": mounts}, pod.container))


def _gpus(pod: PodTemplate, spec: Json, template: Json) -> Json:
    """Return what a job that counts its own GPUs must spell out, since the template would decide it otherwise."""
    asked = [name for amounts in pod.container.get("resources", {}).values() for name in amounts]
    if not (gpus := {name for name in asked if name.endswith("/gpu")}):
        return {}
    fields = {"processesPerNode": template.get("processesPerNode")}
    if len(gpus) == 1:
        fields["gpusPerNode"] = spec.get("gpusPerNode", 0)
        if fields["gpusPerNode"] and "gpuResource" in template:
            fields["gpuResource"] = spec.get("gpuResource", DEFAULT_GPU)
    return filled(fields)


def _volume_names(pod: Json) -> set[str]:
    return {volume["name"] for volume in pod.get("volumes", [])}


def _mounted_names(pod: PodTemplate) -> set[str]:
    containers = (pod.container, *pod.spec.get("containers", []), *pod.spec.get("initContainers", []))
    return {str(mount.get("name")) for container in containers for mount in container.get("volumeMounts", [])}
