"""What a user asks for."""

import json
import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, StringConstraints, field_validator

from trainyard.api.artifacts import Artifacts
from trainyard.api.interactive import Interactive
from trainyard.api.model import Json, Location, Model, Schemaless, cel
from trainyard.api.pod_fields import EnvFrom, EnvVar, Name, Quantity, Resources, Toleration, Volume
from trainyard.api.ray import AUTOSCALES, Head, Ray, WorkerGroup
from trainyard.api.recovery import MAX_SECONDS, Checkpoint, ModuleName, Restart, Timeouts
from trainyard.api.scheduling import Scheduling
from trainyard.api.size import MAX_NODES, Elastic
from trainyard.api.trainers import Trainer

MAX_CODE_BYTES = 64 * 1024
USES_RAY = (
    "(has({0}.runtime) ? {0}.runtime == 'Ray' : "
    "has({0}.trainer) && (has({0}.trainer.movielens) || has({0}.trainer.averaging)))"
)
"""Spec.uses_ray, in CEL."""
HAS_PROGRAM = "has(self.trainer) || has(self.script) || has(self.module) || has(self.command)"
HAS_AGENT = f"{HAS_PROGRAM} || has(self.interactive)"
CHANGES_RANKS = "(has(self.elastic) || has(self.spareNodes) && self.spareNodes > 0)"
"""Spec.changes_ranks, in CEL."""

DEFAULT_GPU = "nvidia.com/gpu"
MAX_QUEUED_GROUPS = 6
"""Kueue before 0.18 admits 8 kinds of pod together, and the head and the main workers are two of them."""
NOTHING_TO_RUN = "nothing to run: give a trainer, script, module or command, or an image with its own entrypoint"
PIP_NEEDS_AGENT = "pip and progress need the agent: give the image's entrypoint as command"
EXTERNAL_SCHEDULES = "an external Ray cluster schedules its own jobs: leave scheduling.queue and scheduling.gang out"
QUEUE_IS_FIXED = "Kueue admits a fixed number of pods: leave out either maxNodes or scheduling.queue"
QUEUE_HAS_FEW_GROUPS = f"Kueue admits a job with at most {MAX_QUEUED_GROUPS} ray.groups"
QUEUED_RAY = "has(self.ray) && has(self.scheduling) && has(self.scheduling.queue)"

NO_PASSWORD = {"!self.matches('://[^/ ]*:[^/ ]*@')": "must not hold a password: set PIP_INDEX_URL from a Secret in env"}
Requirement = Annotated[str, StringConstraints(min_length=1, max_length=512), Field(json_schema_extra=cel(NO_PASSWORD))]
FileText = Annotated[str, StringConstraints(max_length=MAX_CODE_BYTES)]


def _without_default(schema: Json) -> None:
    del schema["default"]


class Code(Model):
    """The job's working directory."""

    rules: ClassVar[dict[str, str]] = {
        "[has(self.files), has(self.configMap), has(self.uri)].filter(x, x).size() == 1": (
            "give exactly one of files, configMap and uri"
        )
    }

    files: dict[str, FileText] | None = Field(
        None,
        min_length=1,
        max_length=64,
        json_schema_extra=cel(
            {
                f"self.map(path, size(bytes(self[path]))).sum() <= {MAX_CODE_BYTES}": (
                    "the files hold more than 64 KiB in all: put the code in an image or on a volume"
                ),
                "self.all(path, path != '' && !path.startsWith('/') && !path.startsWith('..'))": (
                    "each name must be a relative path such as train.py or models/net.py"
                ),
            }
        ),
    )
    """Text by relative path: at most 64 files and 64 KiB in all. A file that starts with #! is executable."""
    config_map: Name | None = None
    """A ConfigMap, each key a file. If its only key is a tar or zip archive by its name, that is unpacked."""
    uri: Location | None = Field(None, pattern=r"^s3://[^/]+/.+")
    """A tar or zip archive on S3, fetched with the job's credentials. Every attempt runs the same bytes."""

    @field_validator("files")
    @classmethod
    def _stay_inside(cls, files: dict[str, str] | None) -> dict[str, str] | None:
        for path in files or ():
            parts = path.split("/")
            if ".." in parts or "" in parts:
                raise ValueError(f"{json.dumps(path)} must be a relative path such as models/net.py, without '..'")
            if any(path.startswith(f"{other}/") for other in files or ()):
                raise ValueError(f"{json.dumps(path)} lies under a name that is a file, not a folder")
        return files


class S3(Model):
    """How the job reaches S3 or a server that speaks its protocol."""

    secret_name: Name | None = None
    """A Secret with the keys AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, optionally, AWS_SESSION_TOKEN.
    Without one, the pod's service account is used (IRSA, Pod Identity)."""
    endpoint: Location | None = Field(None, pattern=r"^https?://")
    """The server's http:// or https:// address. Default: the chart's, else AWS."""
    region: Name | None = None
    """The region. Default: the chart's."""


class Hdfs(Model):
    """How the job reaches HDFS."""

    user: Name | None = None
    """The user that it acts as. Programs see it as HADOOP_USER_NAME."""
    config_map: Name | None = None
    """A ConfigMap with Hadoop's core-site.xml and hdfs-site.xml, for a nameservice or a default file system.
    Programs see its folder as HADOOP_CONF_DIR."""


class HuggingFace(Model):
    """How the job reaches the Hugging Face Hub."""

    secret_name: Name
    """A Secret with the key HF_TOKEN."""


class ProgressSource(Model):
    """How to read progress from a program that does not report it."""

    log_pattern: str | None = Field(None, min_length=1, max_length=1024)
    """A regular expression, searched for in each line of output. The named groups step and total are the progress,
    and any other is a metric: step (?P<step>[0-9]+)/(?P<total>[0-9]+) loss (?P<loss>[0-9.]+)"""
    total_steps: int | None = Field(None, ge=1, le=2**53 - 1)
    """The number of steps in all, for a program that does not say."""

    @field_validator("log_pattern")
    @classmethod
    def _has_groups(cls, pattern: str | None) -> str | None:
        if pattern is None:
            return None
        pattern = re.sub(r"(?<!\\)\(\?<(?=\w+>)", "(?P<", pattern)  # as Go, Java and JavaScript write it
        try:
            groups = re.compile(pattern).groupindex
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"it is not a regular expression: {error}") from None
        if not groups:
            raise ValueError("it has no named group, such as (?P<step>[0-9]+)")
        return pattern


class Spec(Model):
    """What to train, and on what."""

    rules: ClassVar[dict[str, str]] = {
        "[has(self.trainer), has(self.script), has(self.module), has(self.command)].filter(x, x).size() <= 1": (
            "give at most one of trainer, script, module and command"
        ),
        "!(has(self.trainer) && has(self.args))": "a trainer takes no args: set its parameters under trainer",
        f"{HAS_AGENT} || has(self.image) || has(self.template)": NOTHING_TO_RUN,
        f"{HAS_AGENT} || !has(self.timeouts.progressSeconds)": (
            "timeouts.progressSeconds needs the agent: give the image's entrypoint as command"
        ),
        f"{HAS_AGENT} || !(has(self.pip) || has(self.progress))": PIP_NEEDS_AGENT,
        f"{HAS_AGENT} || !(has(self.store) || has(self.artifacts))": (
            "store and artifacts need the agent: give the image's entrypoint as command"
        ),
        "!(has(self.artifacts) && has(self.ray) && has(self.ray.address))": (
            "the files of an external Ray cluster are out of reach: leave artifacts out"
        ),
        "!(has(self.artifacts) && has(self.artifacts.resume) && has(self.trainer))": (
            "artifacts.resume is for programs that take args: a trainer resumes from checkpoint.uri"
        ),
        f"{HAS_AGENT} || !{USES_RAY.format('self')}": "Ray needs a driver: give a trainer, script, module or command",
        f"!has(self.ray) || {USES_RAY.format('self')}": "ray is for Ray jobs: set runtime to Ray",
        "!(has(self.ray) && has(self.ray.address) && has(self.scheduling)) || "
        "!(has(self.scheduling.queue) || has(self.scheduling.gang))": EXTERNAL_SCHEDULES,
        f"!({QUEUED_RAY} && {AUTOSCALES.format('self.ray')})": QUEUE_IS_FIXED,
        f"!({QUEUED_RAY} && has(self.ray.groups) && size(self.ray.groups) > {MAX_QUEUED_GROUPS})": QUEUE_HAS_FEW_GROUPS,
        "!(has(self.elastic) && has(self.ray) && has(self.ray.groups))": (
            "elastic is for a job with one kind of worker: leave it out, and give a group maxNodes"
        ),
        f"!(has(self.interactive) && has(self.ray) && {AUTOSCALES.format('self.ray')})": (
            "a warm cluster's client sends its files only to the pods that are there: leave maxNodes out"
        ),
        "!has(self.trainer) || !has(self.runtime) || "
        "(self.runtime == 'Ray') == (has(self.trainer.movielens) || has(self.trainer.averaging))": (
            "movielens and averaging run on Ray, and the other trainers on PyTorch: leave runtime out"
        ),
        "!has(self.restart.preload) || has(self.trainer) || has(self.script) || has(self.module) || "
        "has(self.interactive)": (
            "restart.preload works with a trainer, script or module, but not with a command or an entrypoint"
        ),
        "!has(self.elastic) || self.elastic.minNodes <= self.nodes": "nodes must be at least elastic.minNodes",
        "!has(self.elastic) || !has(self.elastic.multipleOf) || self.nodes % self.elastic.multipleOf == 0": (
            "nodes must be a multiple of elastic.multipleOf"
        ),
        f"{HAS_AGENT} || !{CHANGES_RANKS}": (
            "an image's own entrypoint cannot be given another rank or size: for elastic and spareNodes, "
            "give the entrypoint as command"
        ),
        f"self.restart.inPlace || !{CHANGES_RANKS}": (
            "elastic and spareNodes go on in the pods that are there: leave restart.inPlace out"
        ),
        f"!has(self.spareNodes) || self.spareNodes == 0 || !{USES_RAY.format('self')}": (
            "Ray replaces a lost worker while the driver runs on: leave spareNodes out"
        ),
        "!(has(self.elastic) && has(self.ray)) || "
        "!(has(self.ray.address) || has(self.ray.cluster) && self.ray.cluster != 'Pods')": (
            "the workers of a KubeRay or an external cluster are not the job's to add and remove: use ray.cluster: Pods"
        ),
        "!(has(self.elastic) && has(self.trainer)) || !(has(self.trainer.movielens) || has(self.trainer.averaging))": (
            "movielens and averaging learn something else with another number of workers: leave elastic out"
        ),
        f"!has(self.interactive) || !({HAS_PROGRAM} || has(self.args))": (
            "a warm cluster has no program of its own: leave it out, and run it with trainyard submit --on"
        ),
        f"!has(self.interactive) || self.restart.inPlace && !{CHANGES_RANKS}": (
            "a warm cluster keeps its pods and their ranks: leave elastic, spareNodes and restart.inPlace out"
        ),
        "!(has(self.interactive) && has(self.ray) && has(self.ray.address))": (
            "calls cannot reach the nodes of an external Ray cluster: leave ray.address out"
        ),
        f"{HAS_AGENT} || !has(self.restart.holdSeconds)": (
            "restart.holdSeconds needs the agent: give the image's entrypoint as command"
        ),
    }
    editable: ClassVar[dict[str, Any]] = {
        "suspend": True,
        "timeouts": True,
        "ttl_seconds_after_finished": True,
        "restart": {"max_failures", "hold_seconds"},
    }
    """What may change while the job runs, in the form that model_dump excludes."""

    trainer: Trainer | None = None
    script: str | None = Field(None, min_length=1, max_length=1024)
    """A Python file, started once per rank with torchrun's variables, or once as Ray's driver."""
    module: ModuleName | None = None
    """A Python module, started as by python -m: once per rank, or once as Ray's driver."""
    command: list[str] | None = Field(None, min_length=1)
    """Any command, started once per pod: torchrun, accelerate launch, a shell. On Ray it is the driver.
    $(NAME) stands for a variable."""
    args: list[str] | None = None
    """Arguments of the script, module, command or the image's entrypoint. $(NAME) stands for a variable."""
    interactive: Interactive | None = None
    template: str | None = Field(None, max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")
    """A TrainingTemplate of the job's namespace, else of the operator's. It fills in what the job leaves out."""
    code: Code | None = None
    pip: list[Requirement] | None = Field(None, max_length=128)
    """Installed in each pod before its first start. Each is a line of a requirements file, such as peft==0.17
    or -r requirements.txt."""
    image: str | None = Field(None, min_length=1, max_length=1024)
    """Any image with Python 3.9 or newer as python3. Default: the chart's trainer image, for CPU or CUDA."""
    use_image_user: bool | None = None
    """Run as the user of the job's own image, often root, with that user's HOME, so that what it keeps there is found.
    Default: the chart's user, with a new HOME."""
    use_image_entrypoint: bool | None = None
    """Start the program through the ENTRYPOINT of the job's own image, which must end by running its arguments.
    Default: a trainer, script, module or command skips the ENTRYPOINT."""
    runtime: Literal["PyTorch", "Ray"] | None = None
    """What coordinates the pods. Default: what the trainer needs, else PyTorch."""
    ray: Ray | None = None

    nodes: int = Field(1, ge=1, le=MAX_NODES)
    """Pods that train: PyTorch's nodes, or Ray's workers. With elastic, it is the most."""
    elastic: Elastic | None = None
    spare_nodes: int | None = Field(None, ge=0, le=256)
    """Further pods that wait, installed and warm, to take a lost one's rank. They hold GPUs as the others do."""
    processes_per_node: int | None = Field(None, ge=1, le=256)
    """Ranks in each pod. Default: its GPUs, else 1."""
    gpus_per_node: int | None = Field(None, ge=0, le=256)
    """GPUs for each pod."""
    # The API server would write a default of the schema into every job, where it would hide the template's value.
    gpu_resource: Name = Field(DEFAULT_GPU, json_schema_extra=_without_default)
    """The name under which nodes offer GPUs. Default: nvidia.com/gpu."""
    resources: Resources | None = None
    """Requests and limits of each pod; GPUs named here count too. Default: the chart's CPU and memory for each rank."""
    shared_memory: Quantity | None = None
    """The size of /dev/shm, which counts as memory when used. Default: the memory limit, else 2Gi for each rank."""

    env: list[EnvVar] | None = None
    """Environment variables, as on a container."""
    env_from: list[EnvFrom] | None = None
    """Secrets and ConfigMaps whose keys all become variables."""
    volumes: list[Volume] | None = Field(None, max_length=64)
    """Claims and ConfigMaps to mount."""
    node_selector: dict[str, str] | None = None
    """Labels that a node must have."""
    tolerations: list[Toleration] | None = None
    """Taints that the pods accept. A GPU job already tolerates the taint named after its GPU resource."""
    scheduling: Scheduling | None = None

    s3: S3 | None = None
    hdfs: Hdfs | None = None
    hugging_face: HuggingFace | None = None
    checkpoint: Checkpoint | None = None
    store: Location | None = None
    """Where the job's history and artifacts go, in a folder of the job's own: S3, HDFS or a volume that every node
    mounts. Default: the chart's jobs.store, else the folder jobs under checkpoint.uri.
    With none, the job has no store."""
    artifacts: Artifacts | None = None
    progress: ProgressSource | None = None
    restart: Restart = Field(default_factory=Restart, json_schema_extra={"default": {}})
    timeouts: Timeouts = Field(default_factory=Timeouts, json_schema_extra={"default": {}})
    suspend: bool = False
    """Save, stop and remove the pods. While this is true, every field but runtime and ray.cluster may be edited."""
    ttl_seconds_after_finished: int | None = Field(None, ge=0, le=MAX_SECONDS)
    """Delete the job and its pods this long after its end. Default: never."""
    pod_template: Schemaless | None = None
    """Metadata and spec merged over each generated pod by Kubernetes' strategic-merge keys.
    The training container is named trainer."""

    @property
    def uses_ray(self) -> bool:
        if self.runtime:
            return self.runtime == "Ray"
        return bool(self.trainer and (self.trainer.movielens or self.trainer.averaging))

    @property
    def head(self) -> Head:
        return (self.ray and self.ray.head) or Head()

    @property
    def groups(self) -> list[WorkerGroup]:
        return (self.ray and self.ray.groups) or []

    @property
    def queue(self) -> str | None:
        return self.scheduling.queue if self.scheduling else None

    @property
    def gang(self) -> str | None:
        return self.scheduling.gang if self.scheduling else None

    @property
    def autoscales(self) -> bool:
        return any(group.max_nodes for group in self.groups)

    @property
    def least_nodes(self) -> int:
        return self.elastic.min_nodes if self.elastic else self.nodes

    @property
    def changes_ranks(self) -> bool:
        """Whether a pod may have another rank, or none, in each attempt."""
        return bool(self.elastic or self.spare_nodes)

    @property
    def keeps_snapshots(self) -> bool:
        """Whether the pods have a volume for snapshots. It would be of no use if every attempt got new pods."""
        return bool(
            self.checkpoint and self.checkpoint.memory is not False and self.restart.in_place and self.has_agent
        )

    @property
    def has_agent(self) -> bool:
        """False when the image's own entrypoint runs."""
        return bool(self.trainer or self.script or self.module or self.command or self.interactive)

    def as_written(self) -> Json:
        """Return the fields that were given, without the defaults of those that were not."""
        return self.model_dump(mode="json", exclude_none=True, exclude_unset=True)

    def names_gpu(self, resource: str) -> bool:
        """Return whether a resource of this name is a GPU."""
        return resource == self.gpu_resource or resource.endswith("/gpu")
