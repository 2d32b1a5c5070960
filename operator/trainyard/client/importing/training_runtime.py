"""Converting Kubeflow's TrainingRuntime and ClusterTrainingRuntime to the spec of a TrainingTemplate."""

from dataclasses import dataclass, replace

from trainyard.api.merge import merge
from trainyard.api.model import Json
from trainyard.client.importing import metadata, pods, programs
from trainyard.client.importing.fields import Field, filled
from trainyard.runtimes.scheduling import QUEUE_LABEL, VOLCANO_QUEUE

API_GROUP = "trainer.kubeflow.org"
NAMESPACED_KIND, CLUSTER_KIND = "TrainingRuntime", "ClusterTrainingRuntime"
NODE = "node"
"""The name of the container that trains, and usually that of its replicated job."""
NO_INITIALIZER = "nothing is downloaded ahead: read it in the script, with s3 or huggingFace for the keys"
ONLY_PYTORCH = "Trainyard sets up PyTorch's variables only: start the program in each pod from those"
_STEP_LABEL = f"{API_GROUP}/trainjob-ancestor-step"
_GANGS = {"coscheduling": "Coscheduling", "volcano": "Volcano"}
_FOR_THE_JOB = "a template cannot hold it: a TrainJob imported with this runtime gets it, and other jobs set {}"


@dataclass(frozen=True, slots=True)
class Runtime:
    """A converted runtime, with what a TrainJob that refers to it needs to know."""

    kind: str
    name: str
    metadata: Json
    """The template's metadata."""
    spec: Json
    """The template's spec."""
    trainer: Json
    """The defaults of a TrainJob's numNodes, command and args, which a template cannot hold."""
    grace_seconds: int | None
    replicated_job: str
    """The name by which a TrainJob's patches address the pods that train."""
    pod: pods.PodTemplate
    """The pod that trains, with its volumes under their old names, and with the mounts that have no volume."""
    other_policies: list[str]
    """The keys of mlPolicy that set up something other than PyTorch, such as mpi."""

    @property
    def template(self) -> str:
        return str(self.metadata["name"])

    @property
    def namespace(self) -> str | None:
        return self.metadata.get("namespace")


def referred_to(reference: Field, namespace: str | None, runtimes: list[Runtime]) -> Runtime | None:
    """Return the runtime that a TrainJob's runtimeRef names. A document without a namespace may be applied to any."""
    if not runtimes or reference["apiGroup"].value not in (None, API_GROUP):
        return None
    wanted = (reference["kind"].value or CLUSTER_KIND, reference["name"].value)
    named = [runtime for runtime in reversed(runtimes) if (runtime.kind, runtime.name) == wanted]
    beside = [runtime for runtime in named if runtime.namespace == namespace]
    anywhere = [runtime for runtime in named if not (runtime.namespace and namespace)]
    return next(iter(beside + anywhere), None)


def read(document: Field, earlier: list[Runtime]) -> Runtime:
    """Convert a runtime. `earlier` are those of the same input that have been converted already."""
    about, runtime = _metadata(document, earlier), document["spec"].required()
    job_set, policy = runtime["template"], runtime["mlPolicy"]
    nodes, launcher = _training_jobs(job_set["spec"], uses_mpi=policy["mpi"].value is not None)
    template = nodes["template"]["spec"]["template"]
    main = pods.main_container(template, NODE)
    trainer = _trainer(policy, pods.main_container(launcher["template"]["spec"]["template"], NODE))
    if policy["mpi"].value is not None and launcher is not nodes:
        for key in ("command", "args", "readinessProbe", "livenessProbe", "startupProbe"):
            main[key].drop("it is for MPI's SSH server, which does not run")
    grace = template["spec"]["terminationGracePeriodSeconds"]
    grace.drop(_FOR_THE_JOB.format("timeouts.graceSeconds"))
    _remark_on_job_set_variables(main["env"])
    unbacked = _drop_mounts_without_volume(template["spec"], main)
    pod = pods.read(template, main)
    mounts = pod.container.get("volumeMounts", []) + unbacked
    spec = _scheduled(pod, document)
    spec["processesPerNode"] = programs.processes_of(policy["torch"]["numProcPerNode"])
    if spec["scheduling"].get("gang"):
        template["spec"]["schedulerName"].drop("the chart names the scheduler of scheduling.gang")
    return Runtime(
        kind=document["kind"].value,
        name=document["metadata"]["name"].value,
        metadata=about,
        spec=filled(spec),
        trainer=trainer,
        grace_seconds=grace.count(),
        replicated_job=nodes["name"].required().text() or NODE,
        pod=replace(pod, container=pod.container | {"volumeMounts": mounts}),
        other_policies=_drop_other_policies(policy),
    )


def _metadata(document: Field, earlier: list[Runtime]) -> Json:
    shared = document["kind"].value == CLUSTER_KIND
    about = metadata.of_template(document["metadata"], namespaced=not shared)
    if shared and any((other.kind, other.name) == (NAMESPACED_KIND, about["name"]) for other in earlier):
        about["name"] = f"{about['name'][: metadata.MAX_TEMPLATE_NAME - 8].rstrip('.-')}-cluster"
        reason = f"that of the {NAMESPACED_KIND} of the same name would hide it"
        document["metadata"]["name"].remark(f"the template is named {about['name']}: {reason}")
    return about


def _training_jobs(job_set: Field, uses_mpi: bool) -> tuple[Field, Field]:
    """Return the replicated job whose pods train, and the one that holds the command. They differ only with MPI."""
    jobs = job_set["replicatedJobs"].required().items()
    steps = {job: job["template"]["metadata"]["labels"][_STEP_LABEL] for job in jobs}
    labelled = [job for job in jobs if steps[job].value == "trainer"]
    named = [job for job in jobs if job["name"].value == NODE]
    if not (labelled or named):
        raise ValueError(f"{job_set['replicatedJobs'].path} has no job named {NODE} or labelled {_STEP_LABEL}: trainer")
    launcher = (labelled + named)[0]
    nodes = named[0] if uses_mpi and named else launcher
    for job in jobs:
        if job is not nodes:
            initializes = str(steps[job].value).endswith("-initializer")
            job.drop(NO_INITIALIZER if initializes else "a TrainingJob has only the pods that train")
    steps[nodes].take()
    nodes["dependsOn"].drop("the pods wait for no other job")
    if nodes["replicas"].value == 1:
        nodes["replicas"].take()
    job_set["volumeClaimPolicies"].drop("no claim is made for a job: make one, and name it in volumes")
    job_set["failurePolicy"].drop("a job restarts as its own restart field says")
    job_set["successPolicy"].drop("a job succeeds when all its pods do")
    job_set["network"].drop("each job gets a headless Service")
    return nodes, launcher


def _trainer(policy: Field, container: Field) -> Json:
    policy["numNodes"].drop(_FOR_THE_JOB.format("nodes"))
    for key in ("command", "args"):
        container[key].drop(_FOR_THE_JOB.format(key))
    return filled(
        {"numNodes": policy["numNodes"].count()} | {key: container[key].words() for key in ("command", "args")}
    )


def _drop_other_policies(policy: Field) -> list[str]:
    policy["torch"]["elasticPolicy"].drop("a template cannot hold it: set nodes and elastic.minNodes in the job")
    others = [key for key in ("mpi", "flux", "jax", "xgboost") if policy[key].value is not None]
    for key in others:
        policy[key].drop(ONLY_PYTORCH, even_if_empty=True)
    return others


def _scheduled(pod: pods.PodTemplate, document: Field) -> Json:
    """Return the spec's fields for the pod, with the runtime's queue, gang and priority."""
    job_set, policies = document["spec"]["template"]["metadata"], document["spec"]["podGroupPolicy"]
    gangs = [key for key in _GANGS if policies[key].value is not None]
    if len(gangs) > 1:
        raise ValueError(f"{policies.path} has both {' and '.join(gangs)}: keep one")
    for key in gangs:
        for option in policies[key].entries().values():
            option.drop("scheduling.gang has no options")
        policies[key].take()
    own, inner = document["metadata"]["labels"][QUEUE_LABEL], job_set["labels"][QUEUE_LABEL]
    if own and inner:
        own.follow(inner, f"the queue is that of {inner.path}")
    rest = dict(pod.spec)
    scheduling = {
        "queue": inner.text() or own.text(),
        "gang": _GANGS[gangs[0]] if gangs else None,
        "priorityClassName": rest.pop("priorityClassName", None) or None,
    }
    about = pod.metadata
    if gangs == ["volcano"] and (queue := job_set["annotations"][VOLCANO_QUEUE].text()):
        about = merge(about, {"annotations": {VOLCANO_QUEUE: queue}})
    return pods.spec_fields(pods.PodTemplate(about, rest, pod.container)) | {"scheduling": filled(scheduling)}


def _remark_on_job_set_variables(env: Field) -> None:
    for variable in env.items():
        source = str(variable["valueFrom"]["fieldRef"]["fieldPath"].value)
        if "jobset.sigs.k8s.io/" in source or "batch.kubernetes.io/" in source:
            variable.remark("kept, but it will be empty: the pods belong to no JobSet")


def _drop_mounts_without_volume(pod: Field, main: Field) -> list[Json]:
    """Drop the mounts whose volume a claim policy or a TrainJob was to add, and return the training container's."""
    volumes, dropped = [volume["name"].value for volume in pod["volumes"].items()], []
    for container in (*pod["containers"].items(), *pod["initContainers"].items()):
        for mount in container["volumeMounts"].items():
            if mount["name"].required().peek(str) not in volumes:
                mount["mountPath"].required().peek(str)
                mount.drop("the pod has no such volume: mount a claim there with volumes")
                dropped += [mount.value] * (container is main)
    return dropped
