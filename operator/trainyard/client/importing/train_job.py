"""Converting Kubeflow's TrainJob. The runtime that it refers to is another object, and is not read."""

from collections.abc import Iterator

from trainyard.api.model import Json
from trainyard.client.importing import metadata, pods, programs
from trainyard.client.importing.fields import Field, filled
from trainyard.runtimes.merge import merge

NODE = "node"  # the name of both the job and the container that train
OTHER_JOB = "it is not for the pods that train"


def spec_of(job: Field) -> Json:
    trainer = job["trainer"]
    if not (trainer["image"].text() or trainer["command"].words()):
        raise ValueError(f"{trainer.path} has neither an image nor a command: copy them there from the job's runtime")
    job["runtimeRef"].drop("the runtime is not read, and PyTorch is assumed: copy its image, sizes and pod settings")
    job["initializer"].drop("nothing is downloaded ahead: read it in the script, with s3 or huggingFace for the keys")
    for key in ("labels", "annotations"):
        job[key].drop("there is no JobSet to put them on: use podTemplate.metadata")

    pods.drop_rendezvous(trainer["env"])
    own = {key: trainer[key].take() for key in ("image", "command", "args", "env")}
    own |= {"name": NODE, "resources": pods.resources_of(trainer["resourcesPerNode"])}
    template: Json = {}
    for patch in (*_patches(job), {"spec": {"containers": [filled(own)]}}):
        template = merge(template, patch)
    merged = Field.of(template, f"{job.path}.trainer with its patches")
    spec = pods.spec_fields(pods.read(merged, pods.main_container(merged, NODE)))

    size = {"nodes": trainer["numNodes"].count(), "processesPerNode": programs.processes_of(trainer["numProcPerNode"])}
    spec = programs.for_pytorch(filled(spec | size), trainer)
    deadline = job["activeDeadlineSeconds"].count()
    return pods.limited(spec, None, activeSeconds=deadline) | {"suspend": job["suspend"].flag() or None}


def _patches(job: Field) -> Iterator[Json]:
    """Yield the job's patches to the training pods, from each of the three forms that Trainer's releases have had."""
    for override in job["podSpecOverrides"].items():
        if _is_for_nodes(override):
            yield {"spec": {key: value for key, value in _pod_spec(override).items() if key != "targetJobs"}}
    for override in job["podTemplateOverrides"].items():
        if _is_for_nodes(override):
            yield _template(override)
    for patch in job["runtimePatches"].items():
        for key in ("manager", "time"):
            patch[key].drop("the patches are merged into one podTemplate")
        for replicated in patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"].items():
            if replicated["name"].text() == NODE:
                yield _template(replicated["template"]["spec"]["template"])
            else:
                replicated.drop(OTHER_JOB)


def _is_for_nodes(override: Field) -> bool:
    targets = {target: target["name"].text() for target in override["targetJobs"].items()}
    if NODE not in targets.values():
        override.drop(OTHER_JOB)
    for target, name in targets.items():
        if name != NODE:
            target.drop(OTHER_JOB)
    return NODE in targets.values()


def _template(template: Field) -> Json:
    return {"metadata": metadata.of_pod(template["metadata"]), "spec": _pod_spec(template["spec"])}


def _pod_spec(spec: Field) -> Json:
    for container in (*spec["containers"].items(), *spec["initContainers"].items()):
        if container["name"].value == NODE:
            pods.drop_rendezvous(container["env"])
            pods.resources_of(container["resources"])
            for key in ("command", "args"):
                container[key].drop("only spec.trainer says what runs")
        else:
            container.drop("it changes a container of the runtime: add the whole container to podTemplate")
    pods.drop_operators_own(spec)
    return filled(spec.take() or {})
