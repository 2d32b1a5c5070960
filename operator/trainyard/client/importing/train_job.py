"""Converting Kubeflow's TrainJob, alone or over the template that its runtime became."""

from collections.abc import Iterator

from trainyard.api.merge import merge
from trainyard.api.model import Json
from trainyard.client.importing import inheritance, metadata, pods, programs
from trainyard.client.importing.fields import Field, filled
from trainyard.client.importing.training_runtime import NO_INITIALIZER, NODE, ONLY_PYTORCH, Runtime

OTHER_JOB = "it is not for the pods that train"
_WITH_RUNTIME = "import the runtime in the same file"


def spec_of(job: Field, runtime: Runtime | None) -> Json:
    trainer, template = job["trainer"], runtime.spec if runtime else {}
    _refer_to(runtime, job)
    if not (trainer["image"].text() or trainer["command"].words() or template.get("image")):
        way_out = "nor has the job's runtime" if runtime else f"{_WITH_RUNTIME}, or copy them there from it"
        raise ValueError(f"{trainer.path} has neither an image nor a command: {way_out}")
    job["initializer"].drop(NO_INITIALIZER)
    for key in ("labels", "annotations"):
        job[key].drop("there is no JobSet to put them on: use podTemplate.metadata")

    pod = _pod(job, runtime)
    spec = inheritance.spec_fields(pod, runtime, job["runtimeRef"]) if runtime else pods.spec_fields(pod)
    size = {"nodes": trainer["numNodes"].count(), "processesPerNode": programs.processes_of(trainer["numProcPerNode"])}
    spec = programs.for_pytorch(filled(spec | filled(size)), trainer, template)
    deadline = job["activeDeadlineSeconds"].count()
    return pods.limited(spec, None, activeSeconds=deadline) | {"suspend": job["suspend"].flag() or None}


def _refer_to(runtime: Runtime | None, job: Field) -> None:
    """Settle runtimeRef, and fill spec.trainer with what the runtime has and its template cannot hold."""
    reference, trainer = job["runtimeRef"], job["trainer"]
    if not runtime:
        way_out = f"{_WITH_RUNTIME} to get a template with its image, sizes and pod settings"
        reference.drop(f"the runtime is not read, and PyTorch is assumed: {way_out}")
        return
    for key in ("name", "kind", "apiGroup"):
        reference[key].take()
    for policy in runtime.other_policies:
        reference.remark(f"the runtime is for {policy}, and {ONLY_PYTORCH}")
    if trainer["command"].value == ["tune", "run"]:
        trainer["command"].remark("Kubeflow added torchtune's recipe and config to it: add them yourself")
    for key, value in runtime.trainer.items():
        trainer[key].default_to(value)


def _pod(job: Field, runtime: Runtime | None) -> pods.PodTemplate:
    """Return what the job's patches, and then spec.trainer, say about the pods that train."""
    trainer = job["trainer"]
    pods.drop_rendezvous(trainer["env"])
    own = {key: trainer[key].take() for key in ("image", "command", "args", "env")}
    own |= {"name": NODE, "resources": pods.resources_of(trainer["resourcesPerNode"])}
    template: Json = {}
    for patch in (*_patches(job, runtime), {"spec": {"containers": [filled(own)]}}):
        template = merge(template, patch)
    merged = Field.of(template, f"{job.path}.trainer with its patches")
    return pods.read(merged, pods.main_container(merged, NODE))


def _patches(job: Field, runtime: Runtime | None) -> Iterator[Json]:
    """Yield the job's patches to the training pods, from each of the three forms that Trainer's releases have had."""
    nodes = runtime.replicated_job if runtime else NODE
    for override in job["podSpecOverrides"].items():
        if _is_for(override, nodes):
            yield {"spec": {key: value for key, value in _pod_spec(override, runtime).items() if key != "targetJobs"}}
    for override in job["podTemplateOverrides"].items():
        if _is_for(override, nodes):
            yield _template(override, runtime)
    for patch in job["runtimePatches"].items():
        for key in ("manager", "time"):
            patch[key].drop("the patches are merged into one podTemplate")
        for replicated in patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"].items():
            if replicated["name"].text() == nodes:
                yield _template(replicated["template"]["spec"]["template"], runtime)
            else:
                replicated.drop(OTHER_JOB)


def _is_for(override: Field, nodes: str) -> bool:
    targets = {target: target["name"].text() for target in override["targetJobs"].items()}
    if nodes not in targets.values():
        override.drop(OTHER_JOB)
    for target, name in targets.items():
        if name != nodes:
            target.drop(OTHER_JOB)
    return nodes in targets.values()


def _template(template: Field, runtime: Runtime | None) -> Json:
    return {"metadata": metadata.of_pod(template["metadata"]), "spec": _pod_spec(template["spec"], runtime)}


def _pod_spec(spec: Field, runtime: Runtime | None) -> Json:
    pod = runtime.pod.spec if runtime else {}
    in_template = [other["name"] for key in ("containers", "initContainers") for other in pod.get(key, [])]
    for container in (*spec["containers"].items(), *spec["initContainers"].items()):
        if container["name"].value == NODE:
            pods.drop_rendezvous(container["env"])
            pods.resources_of(container["resources"])
            for key in ("command", "args"):
                container[key].drop("only spec.trainer says what runs")
        elif container["name"].value not in in_template:
            container.drop("it changes a container of the runtime: add the whole container to podTemplate")
    pods.drop_operators_own(spec)
    return filled(spec.take() or {})
