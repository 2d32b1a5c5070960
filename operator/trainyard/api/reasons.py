"""Every reason that a status, a failure or an Event can give, with its category, its meaning and its remedy.

The status stores reasons as plain strings, since programs and the kubelet can give others. The agent, the submitter
and the checkpoint package cannot import this module, so a test compares their reasons with it.
`make generate` writes the tables of docs/status.md from it.
"""

from enum import Enum, StrEnum, auto
from typing import Self


class Category(Enum):
    """What a reason usually means for the job. The controller decides from the fault itself whether to retry."""

    NORMAL = auto()
    """The job is on its way, and nothing is wrong."""
    WAITING = auto()
    """The job is not training, and will go on."""
    FAILURE = auto()
    """The program ended an attempt, which counts against maxFailures."""
    DISRUPTION = auto()
    """The cluster ended an attempt, which does not count against maxFailures."""
    FATAL = auto()
    """The job fails at once, since another attempt would end in the same way."""
    WARNING = auto()
    """The job goes on, and an Event tells of a risk."""


_ASK_FOR_LESS = (
    "Wait for room, or ask for less: --nodes, --gpus, --cpu, --memory. Check nodeSelector and tolerations too."
)
_FIND_THE_SIGNAL = (
    "For SIGSEGV or SIGABRT, suspect native code. For SIGBUS, raise sharedMemory. Else ask who sent the signal."
)
_NO_RETRY_USED = "Nothing: the cluster took a pod, which uses up no retry. Checkpoints keep the work when it happens."
_GIVE_S3_KEYS = "Give the job keys that may use that place: --s3-secret NAME or --sync-secrets aws."
_USE_OTHER_CUDA = (
    "Use an image that suits the node's driver and GPU, such as the trainer image for CUDA 12: docs/images.md."
)
_SAVE_OFTEN = (
    "Have the program save checkpoints early and often, so that a restart keeps the work: docs/checkpoints.md."
)
_CHECK_RAY_SECRET = (
    "Check ray.secretName: it needs username and password, or token, and ca.crt for a private authority."
)
_MEND_THE_STORE = "Check that the store is up, has room, and that the job may write there: --store, --s3-secret."
_SHARE_THE_LOCATION = "Put checkpoint.uri on S3, on HDFS or on a volume that every node mounts."


class Reason(StrEnum):
    """A reason that Trainyard itself gives. Each member equals its string."""

    category: Category
    meaning: str
    """What has happened, in Markdown whose links start from docs/."""
    remedy: str
    """What to try, in plain text. `{job}` stands for the job's name and namespace. A normal reason has none."""

    def __new__(cls, value: str, category: Category, meaning: str, remedy: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.category, member.meaning, member.remedy = value, category, meaning, remedy
        return member

    CREATED = ("Created", Category.NORMAL, "The job was submitted. This is the first entry of its timeline.")
    CREATING = ("Creating", Category.NORMAL, "The operator has not acted on the job yet.")
    STARTED = ("Started", Category.NORMAL, "Every rank of an attempt has started.")
    TRAINING = ("Training", Category.NORMAL, "The ranks are running.")
    RESUMED = ("Resumed", Category.NORMAL, "The program went on from a checkpoint or a snapshot.")
    EDITED = (
        "Edited",
        Category.NORMAL,
        "The spec was edited during a suspension, so the attempt stops and its pods are made anew.",
    )
    RESIZING = ("Resizing", Category.NORMAL, "The ranks of an [elastic job](size.md) stop to go on at another size.")
    RESIZED = ("Resized", Category.NORMAL, "An elastic job has gone on with more nodes or with fewer.")
    SCALED_UP = (
        "ScaledUp",
        Category.NORMAL,
        "A worker that KubeRay's [autoscaler](ray.md#autoscaling) added has joined.",
    )
    SCALED_DOWN = (
        "ScaledDown",
        Category.NORMAL,
        "KubeRay's autoscaler has removed an idle worker. Nothing is counted.",
    )
    TEMPLATE_PINNED = (
        "TemplatePinned",
        Category.NORMAL,
        "The job has taken a copy of its [template](templates.md), so later changes to the template do not reach it.",
    )
    PODS_OUTDATED = (
        "PodsOutdated",
        Category.NORMAL,
        "Pods of another release are replaced, since their ranks could not work with those of the newest pod.",
    )
    INTERRUPTED = ("Interrupted", Category.NORMAL, "Ctrl-C has asked a local job to save and stop.")
    COMPLETED = ("Completed", Category.NORMAL, "Every rank exited with 0.")
    READY = ("Ready", Category.NORMAL, "A [warm cluster](warm-clusters.md) waits for calls.")
    REFRESHING = (
        "Refreshing",
        Category.NORMAL,
        "A warm cluster's ranks make way for new ones, after a script, a cancelled call or a change of requirements.",
    )
    CLOSED = ("Closed", Category.NORMAL, "A warm cluster's client has ended it.")
    IDLE_TOO_LONG = ("IdleTooLong", Category.NORMAL, "A warm cluster has had no call for `interactive.idleSeconds`.")

    STARTING = (
        "Starting",
        Category.WAITING,
        "Pods are being scheduled, or are pulling images.",
        "Wait: pods are being scheduled, or are pulling images or installing packages.",
    )
    AT_BREAKPOINT = (
        "AtBreakpoint",
        Category.WAITING,
        "A rank waits for a [debugger](debugging.md) at `breakpoint()`.",
        "Attach to it: trainyard debug {job}. If nobody does, it goes on after 5 minutes.",
    )
    HOLDING = (
        "Holding",
        Category.WAITING,
        "The job has failed for good, and keeps its pods for `restart.holdSeconds`.",
        "Look inside: trainyard shell {job}. To end the wait, run trainyard suspend {job}.",
    )
    QUEUED = (
        "Queued",
        Category.WAITING,
        "A [queue or a gang scheduler](scheduling.md) holds the job back.",
        "Wait for its turn. The message says what the queue or the gang scheduler lacks.",
    )
    SCHEDULING_GATED = (
        "SchedulingGated",
        Category.WAITING,
        "A scheduling gate holds one pod back.",
        "A controller holds the pod back. Under scheduling.queue, check that Kueue runs.",
    )
    GANG_SCHEDULER_MISSING = (
        "GangSchedulerMissing",
        Category.WAITING,
        "The CRD of that scheduler's PodGroup is not installed. The job goes on once it is.",
        "Install that scheduler, or submit the job without scheduling.gang.",
    )
    UNSCHEDULABLE = (
        "Unschedulable",
        Category.WAITING,
        "No node fits a pod. The message is the scheduler's.",
        _ASK_FOR_LESS,
    )
    CREATION_REFUSED = (
        "CreationRefused",
        Category.WAITING,
        "The API server refused a pod, and the message is its own. No partial group stays, and the job keeps trying.",
        "A quota, Pod Security or a webhook refuses the pods. The job starts once that is mended.",
    )
    IMAGE_PULL_FAILED = (
        "ImagePullFailed",
        Category.WAITING,
        "A node could not pull the image.",
        "Check the image's name and tag. A private one needs imagePullSecrets in podTemplate.",
    )
    SECRET_MISSING = (
        "SecretMissing",
        Category.WAITING,
        "A Secret, or one of its keys, is not in the job's namespace.",
        "Create that Secret, with that key, in the job's namespace. The job then goes on.",
    )
    CONFIG_MAP_MISSING = (
        "ConfigMapMissing",
        Category.WAITING,
        "A ConfigMap, or one of its keys, is not in the job's namespace.",
        "Create that ConfigMap, with that key, in the job's namespace. The job then goes on.",
    )
    FAILED_MOUNT = (
        "FailedMount",
        Category.WAITING,
        "The kubelet could not mount a volume.",
        "Check that the claim, Secret or ConfigMap exists, and that every node can mount it.",
    )
    AGENT_UNHEARD = (
        "AgentUnheard",
        Category.WAITING,
        "A pod runs, but has not reached the operator in 15 s.",
        "Read the log, and have any NetworkPolicy allow the operator's port 8443.",
    )
    POD_REJECTED = (
        "PodRejected",
        Category.WAITING,
        "A node refused a pod, never took it up, or lost it before its start. The pod is made again after a pause.",
        "A node refused the pod, which is made again. If that goes on, show the message to the admin.",
    )
    GANG_TIMEOUT = (
        "GangTimeout",
        Category.WAITING,
        "Only a part of the group found nodes, so it gave them back and will try again.",
        _ASK_FOR_LESS,
    )
    TEMPLATE_MISSING = (
        "TemplateMissing",
        Category.WAITING,
        "Neither the job's namespace nor the operator's has the [template](templates.md) that the job names.",
        "Check the name against trainyard templates, or ask the admin to create that template.",
    )
    KUBE_RAY_MISSING = (
        "KubeRayMissing",
        Category.WAITING,
        "KubeRay's CRD is not installed.",
        "Install KubeRay, or submit the job with ray.cluster set to Pods and without maxNodes.",
    )
    KUBE_RAY_WAITING = (
        "KubeRayWaiting",
        Category.WAITING,
        "KubeRay's operator has not made the pods. The message has its warning, if it gave one.",
        "Check that KubeRay's operator runs and watches this namespace, or set ray.cluster to Pods.",
    )
    SUBMITTING = (
        "Submitting",
        Category.WAITING,
        "An external Ray cluster has not started the driver yet.",
        "Wait: the external Ray cluster has not started the driver yet. Its dashboard says why.",
    )
    STOPPING = (
        "Stopping",
        Category.WAITING,
        "The ranks are saving, or are being stopped.",
        "Wait: the ranks get timeouts.graceSeconds to save.",
    )
    SUSPENDED = ("Suspended", Category.WAITING, "`spec.suspend` is true.", "Go on with: trainyard resume {job}")

    EXCEPTION = (
        "Exception",
        Category.FAILURE,
        "A rank raised an exception.",
        "Mend what the traceback shows. submit --local runs the same code here, with no wait for pods.",
    )
    EXIT_CODE = (
        "ExitCode",
        Category.FAILURE,
        "A process exited with another code than 0. The message has the last lines of its error output.",
        "Read the output before the exit: trainyard logs {job}",
    )
    KILLED = ("Killed", Category.FAILURE, "A signal that the operator did not send ended a rank.", _FIND_THE_SIGNAL)
    CONTAINER_KILLED = (
        "ContainerKilled",
        Category.FAILURE,
        "A signal that the operator did not send ended a container.",
        _FIND_THE_SIGNAL,
    )
    TERMINATED = (
        "Terminated",
        Category.FAILURE,
        "Something other than the operator sent SIGTERM to a pod's agent.",
        _FIND_THE_SIGNAL,
    )
    OUT_OF_MEMORY = (
        "OutOfMemory",
        Category.FAILURE,
        "The kernel killed a rank or the container.",
        "Raise --memory (resources.limits.memory), or use fewer loader workers. /dev/shm counts too.",
    )
    GPU_OUT_OF_MEMORY = (
        "GpuOutOfMemory",
        Category.FAILURE,
        "CUDA could not allocate memory.",
        "Lower the batch size, use mixed precision, or shard the model over more GPUs: --gpus, --nodes.",
    )
    GPU_ERROR = (
        "GpuError",
        Category.FAILURE,
        "A rank caused a CUDA error, such as an illegal access, also when NCCL's watchdog reports it.",
        "To find the line that causes it, run with --env CUDA_LAUNCH_BLOCKING=1.",
    )
    GPU_SHARED = (
        "GpuShared",
        Category.FAILURE,
        "Two ranks took one GPU, or one took a GPU that the pod lacks.",
        "Select each rank's GPU by LOCAL_RANK, and keep --processes-per-node within --gpus.",
    )
    GPU_MISSING = (
        "GpuMissing",
        Category.FAILURE,
        "The program needs a GPU, and has none or no CUDA build of torch.",
        "Ask for GPUs with --gpus, and use an image whose torch is built for CUDA.",
    )
    GPU_DRIVER_TOO_OLD = (
        "GpuDriverTooOld",
        Category.FAILURE,
        "The image's CUDA is newer than the node's [driver](images.md#drivers-and-gpus).",
        _USE_OTHER_CUDA,
    )
    GPU_UNSUPPORTED = (
        "GpuUnsupported",
        Category.FAILURE,
        "The image's CUDA has no code for this [GPU](images.md#drivers-and-gpus).",
        _USE_OTHER_CUDA,
    )
    SHARED_MEMORY_FULL = (
        "SharedMemoryFull",
        Category.FAILURE,
        "`/dev/shm` is full.",
        "Raise sharedMemory, or use fewer loader workers.",
    )
    MODULE_MISSING = (
        "ModuleMissing",
        Category.FAILURE,
        "An import failed. See also [your own image](own-code.md#your-own-image).",
        "Install the package with --pip or -r, or check that the module's file is not ignored.",
    )
    STORAGE_CREDENTIALS_MISSING = (
        "StorageCredentialsMissing",
        Category.FAILURE,
        "boto3 found no keys. `s3.secretName` names the Secret that holds them.",
        _GIVE_S3_KEYS,
    )
    HUB_ACCESS_DENIED = (
        "HubAccessDenied",
        Category.FAILURE,
        "A model on the Hugging Face Hub is gated. `huggingFace.secretName` names the Secret with the token.",
        "Give the job your Hugging Face token: --sync-secrets huggingface.",
    )
    READ_ONLY_PATH = (
        "ReadOnlyPath",
        Category.FAILURE,
        "The program tried to write to a read-only path.",
        "Write to the working directory, /tmp or a volume.",
    )
    DISK_FULL = (
        "DiskFull",
        Category.FAILURE,
        "The program had no room to write a file.",
        "Write to a volume with enough room: --volume CLAIM:PATH.",
    )
    STORAGE_LIMIT = (
        "StorageLimit",
        Category.FAILURE,
        "The pod exceeded its own storage limit.",
        "Raise the pod's ephemeral-storage limit, or write to a volume: --volume CLAIM:PATH.",
    )
    POD_DEADLINE = (
        "PodDeadline",
        Category.FAILURE,
        "The pod exceeded its own `activeDeadlineSeconds`.",
        "Raise activeDeadlineSeconds in podTemplate.",
    )
    HANG = (
        "Hang",
        Category.FAILURE,
        "The step stood still for `timeouts.progressSeconds`, or a rank never came to a collective that timed out.",
        "Compare the ranks' stacks in the log: trainyard logs {job}. For slow steps, raise progressSeconds.",
    )
    COMMUNICATION_ERROR = (
        "CommunicationError",
        Category.FAILURE,
        "A rank lost its peers, and nothing else went wrong.",
        "Check the network between the nodes. --env NCCL_DEBUG=INFO shows what NCCL tries.",
    )
    STORAGE_UNREACHABLE = (
        "StorageUnreachable",
        Category.FAILURE,
        "The [storage](storage.md#errors) server or the volume failed through all retries.",
        "Check s3.endpoint, and that pods can reach it.",
    )
    MODEL_UNREACHABLE = (
        "ModelUnreachable",
        Category.FAILURE,
        "The model's hub failed, or did not answer in 10 s.",
        "Check that pods can reach the hub, or give the model as a folder.",
    )
    AUTOSCALER_DIED = (
        "AutoscalerDied",
        Category.FAILURE,
        "KubeRay's autoscaler exited, so the head's pod is replaced.",
        "Check that the image has bash, and ray on its PATH. The head's container autoscaler logs the cause.",
    )
    RAY_NODE_DIED = (
        "RayNodeDied",
        Category.FAILURE,
        "A raylet or Ray's GCS exited, and the message quotes its last error. A raylet gives its helpers 15 s to "
        "start, so after `Timed out waiting for file`, request more CPU.",
        "Read that pod's log, and check its memory: trainyard logs {job}",
    )
    RAY_UNREACHABLE = (
        "RayUnreachable",
        Category.FAILURE,
        "No Ray cluster answered at the address.",
        "Check ray.address, and that pods can reach it.",
    )
    RAY_WORKER_LOST = (
        "RayWorkerLost",
        Category.FAILURE,
        "A built-in trainer lost Ray workers again and again, or a lost one was not replaced.",
        "Check the workers' memory, and read their logs: trainyard logs {job}",
    )

    EVICTED = ("Evicted", Category.DISRUPTION, "A drain, a taint or the kubelet evicted a pod.", _NO_RETRY_USED)
    PREEMPTED = (
        "Preempted",
        Category.DISRUPTION,
        "The scheduler or the queue gave a pod's place to work of higher priority.",
        _NO_RETRY_USED,
    )
    POD_DELETED = ("PodDeleted", Category.DISRUPTION, "Someone deleted a pod.", _NO_RETRY_USED)
    NODE_LOST = ("NodeLost", Category.DISRUPTION, "A pod's node is gone, or has fallen silent.", _NO_RETRY_USED)
    HARDWARE_FAULT = (
        "HardwareFault",
        Category.DISRUPTION,
        "An ECC or NVLink error, a GPU that has gone, or a node whose runtime cannot start the container. [The pod "
        "moves](recovery.md#broken-hardware).",
        "Tell the admin about that node. The pod moves, and a few such faults in a row use up no retry.",
    )
    REMOTE_JOB_STOPPED = (
        "RemoteJobStopped",
        Category.DISRUPTION,
        "Someone stopped the job on the [external Ray cluster](ray.md#an-existing-cluster).",
        "To stop the job for good, suspend or delete it here: trainyard suspend {job}",
    )
    REMOTE_JOB_LOST = (
        "RemoteJobLost",
        Category.DISRUPTION,
        "The external Ray cluster no longer knows the job.",
        "Ask that cluster's admin why its head restarted. This uses up no retry.",
    )

    STARTUP_TIMEOUT = (
        "StartupTimeout",
        Category.FATAL,
        "`timeouts.startupSeconds` ran out.",
        "Mend what held the pod up, or raise timeouts.startupSeconds for a large image.",
    )
    DEADLINE_EXCEEDED = (
        "DeadlineExceeded",
        Category.FATAL,
        "`timeouts.activeSeconds` ran out.",
        "Raise timeouts.activeSeconds. A new job with the same checkpoint.uri goes on from there.",
    )
    INVALID_SPEC = (
        "InvalidSpec",
        Category.FATAL,
        "A field is wrong, or contradicts another, in a way that the schema cannot see.",
        "Mend the fields that the message names, and submit the job again.",
    )
    INVALID_POD = (
        "InvalidPod",
        Category.FATAL,
        "The API server finds the pod invalid.",
        "Mend the field that the message names, which is usually in podTemplate, and submit again.",
    )
    CANNOT_START = (
        "CannotStart",
        Category.FATAL,
        "The command does not exist, or the image has no `python3`. If the container runtime's error is not one that "
        "Trainyard knows, the job does try again.",
        "Check that the image has the command, and Python 3.9 or newer as python3.",
    )
    SCRIPT_NOT_FOUND = (
        "ScriptNotFound",
        Category.FATAL,
        "The script is not in the code. The message lists the working directory.",
        "Give the script's path from the working directory, and check that it is not ignored.",
    )
    CODE_INVALID = (
        "CodeInvalid",
        Category.FATAL,
        "The code's archive is damaged, or leads outside its folder.",
        "Pack the code again, as a tar or zip archive whose paths and links stay inside it.",
    )
    CODE_TOO_LARGE = (
        "CodeTooLarge",
        Category.FATAL,
        "The code's archive is above the [limits](own-code.md#limits).",
        "Name data and checkpoints in .trainyardignore, and keep them on S3 or a volume.",
    )
    CODE_CHANGED = (
        "CodeChanged",
        Category.FATAL,
        "The code's ConfigMap or its object on S3 was overwritten while the job ran.",
        "Do not overwrite the archive of a job that runs. Submit a new job for new code.",
    )
    PIP_FAILED = (
        "PipFailed",
        Category.FATAL,
        "pip could not install the packages, and the message has its cause first. If the index could not be reached, "
        "the job does try again.",
        "Check the requirement that pip names. Pods need a way to the index: --env PIP_INDEX_URL=URL.",
    )
    INVALID_PARAMETERS = (
        "InvalidParameters",
        Category.FATAL,
        "A [trainer's parameter](trainers.md#what-every-trainer-does) or a storage setting is unknown, malformed or "
        "out of range.",
        "Mend the value that the message names.",
    )
    DATA_NOT_FOUND = (
        "DataNotFound",
        Category.FATAL,
        "An input file is missing.",
        "Check the path, and that the job's S3 endpoint or volume is the one that holds it.",
    )
    INVALID_DATA = (
        "InvalidData",
        Category.FATAL,
        "An input file is damaged, does not fit the others, or changed while it was read.",
        "Mend or replace the file that the message names.",
    )
    NON_FINITE_LOSS = (
        "NonFiniteLoss",
        Category.FATAL,
        "The loss or a weight is NaN or infinite.",
        "Lower the learning rate, and look for NaN in the data.",
    )
    MODEL_NOT_FOUND = (
        "ModelNotFound",
        Category.FATAL,
        "The [pretrained model](modernbert.md) does not exist, is private, or lacks a file.",
        "Check the model's name. A private one needs a token: --sync-secrets huggingface.",
    )
    MODEL_ACCESS_DENIED = (
        "ModelAccessDenied",
        Category.FATAL,
        "The pretrained model is gated, or the hub refuses the token.",
        "Give the job your Hugging Face token: --sync-secrets huggingface.",
    )
    INVALID_MODEL = (
        "InvalidModel",
        Category.FATAL,
        "The pretrained model has another architecture, a damaged file or a tokenizer that does not fit.",
        "Mend or replace the file that the message names.",
    )
    BUCKET_NOT_FOUND = (
        "BucketNotFound",
        Category.FATAL,
        "The [S3 endpoint](storage.md#errors) has no such bucket.",
        "Create the bucket, or check its name and s3.endpoint.",
    )
    STORAGE_ACCESS_DENIED = (
        "StorageAccessDenied",
        Category.FATAL,
        "The keys are wrong, or have no right to the file. If they have expired, the job does try again.",
        _GIVE_S3_KEYS,
    )
    STORAGE_FULL = (
        "StorageFull",
        Category.FATAL,
        "The storage has no space or quota left.",
        "Free some space, or lower checkpoint.keep.",
    )
    STORAGE_CLIENT_MISSING = (
        "StorageClientMissing",
        Category.FATAL,
        "The image lacks boto3 or hdfs-native, or its boto3 is too old.",
        "Install the client that the message names, with --pip or in the image.",
    )
    CHECKPOINT_TAKEN = (
        "CheckpointTaken",
        Category.FATAL,
        "A later attempt or another job has claimed the [checkpoint location](checkpoints.md#errors-and-warnings).",
        "Another job uses the same checkpoint.uri. Give each its own.",
    )
    CHECKPOINT_MISMATCH = (
        "CheckpointMismatch",
        Category.FATAL,
        "The checkpoint is of a different model, or of another job's settings.",
        "Choose a new checkpoint.uri, or set checkpoint.resume to Any if the change is meant. To take only the "
        "weights, use trainyard export.",
    )
    CHECKPOINT_NOT_SHARED = (
        "CheckpointNotShared",
        Category.FATAL,
        "The checkpoint location is a folder that some rank does not see.",
        _SHARE_THE_LOCATION,
    )
    CHECKPOINT_DAMAGED = (
        "CheckpointDamaged",
        Category.FATAL,
        "Every checkpoint is damaged, or the head is. As a warning: an older checkpoint was resumed in place of a "
        "damaged one.",
        "Restore the checkpoint, or start afresh with a new checkpoint.uri.",
    )
    CHECKPOINT_TOO_NEW = (
        "CheckpointTooNew",
        Category.FATAL,
        "The checkpoint's format is newer than this release reads, or a tensor's type is newer than this torch.",
        "Use the release of Trainyard and of torch that saved the checkpoint.",
    )
    CHECKPOINT_STATE_INVALID = (
        "CheckpointStateInvalid",
        Category.FATAL,
        "The state holds something that cannot be saved.",
        "Keep only tensors and plain values at the path that the message names.",
    )
    CHECKPOINT_NOT_EXPORTED = (
        "CheckpointNotExported",
        Category.FATAL,
        "`trainyard export` cannot put the part in that kind of file.",
        "Export to the kind of file that the message names.",
    )
    RAY_MISSING = (
        "RayMissing",
        Category.FATAL,
        "The image has no Ray, or one before 2.52.",
        "Use an image that has Ray, or add --pip 'ray[default]'.",
    )
    NOT_ENOUGH_RESOURCES = (
        "NotEnoughResources",
        Category.FATAL,
        "Ray Train's workers do not fit, or leave Ray Data no CPU.",
        "Give the job as many nodes, CPUs and GPUs as the message works out.",
    )
    RAY_ENDPOINT_INVALID = (
        "RayEndpointInvalid",
        Category.FATAL,
        "The [external Ray cluster](ray.md#an-existing-cluster) is no Jobs API, redirects, or refuses the job.",
        "Set ray.address to the Ray Jobs endpoint itself, which is the dashboard's address.",
    )
    RAY_UNAUTHORIZED = (
        "RayUnauthorized",
        Category.FATAL,
        "The external Ray cluster refused the credentials.",
        _CHECK_RAY_SECRET,
    )
    RAY_CREDENTIALS_INVALID = (
        "RayCredentialsInvalid",
        Category.FATAL,
        "The keys of the Secret for Ray are incomplete, or contradict each other.",
        _CHECK_RAY_SECRET,
    )
    RAY_CERTIFICATE_UNTRUSTED = (
        "RayCertificateUntrusted",
        Category.FATAL,
        "The external Ray cluster's certificate has an unknown authority or another name, or has expired.",
        _CHECK_RAY_SECRET,
    )

    RANKS_INDEPENDENT = (
        "RanksIndependent",
        Category.WARNING,
        "At its third backward pass, a rank is in no process group that spans the job. The message has the setting "
        "for Lightning, transformers, accelerate or plain torch.",
        "Make the ranks form one process group, or the job trains several models instead of one.",
    )
    GPU_UNUSABLE = (
        "GpuUnusable",
        Category.WARNING,
        "The pod holds NVIDIA GPUs, but has no [driver](images.md#drivers-and-gpus), one too old for its torch, or a "
        "CPU build of torch. Many programs then train on the CPU. The message has the driver's version.",
        _USE_OTHER_CUDA,
    )
    PROGRESS_AT_RISK = (
        "ProgressAtRisk",
        Category.WARNING,
        "The job [has no checkpoint](recovery.md#work-that-is-not-saved), so a restart would lose its work. The "
        "message says what is missing.",
        _SAVE_OFTEN,
    )
    PROGRESS_LOST = (
        "ProgressLost",
        Category.WARNING,
        "A restart has lost the job's work, since it had no checkpoint.",
        _SAVE_OFTEN,
    )
    STALLED = (
        "Stalled",
        Category.WARNING,
        "The step has stopped moving. This is also the job's reason until it moves again.",
        "Set timeouts.progressSeconds to get each rank's stack and a restart.",
    )
    STRAGGLER = (
        "Straggler",
        Category.WARNING,
        "The other ranks have waited for [one rank](slow-ranks.md) for more than 10% of 30 s.",
        "Look at the line that the warning names, and at the rank's node: trainyard top {job}.",
    )
    BREAKPOINT_SKIPPED = (
        "BreakpointSkipped",
        Category.WARNING,
        "Nobody attached to a rank at `breakpoint()`, so it went on, and stops at no further one.",
        "Remove the breakpoint, or attach sooner: trainyard debug {job}.",
    )
    COLD_START = (
        "ColdStart",
        Category.WARNING,
        "Ranks start without `restart.preload`, because preloading did not work.",
        "Take the module that the warning names out of --preload.",
    )
    LOG_PATTERN_SLOW = (
        "LogPatternSlow",
        Category.WARNING,
        "The pattern that reads progress from the log took too long on a line.",
        "Simplify the pattern: a repeat inside a repeat can take very long.",
    )
    IMAGE_USER_OVERRIDDEN = (
        "ImageUserOverridden",
        Category.WARNING,
        "The [image](own-code.md#your-own-image) seems to rely on its own user.",
        "If the program needs what the image keeps under /root, add --image-user.",
    )
    ENTRYPOINT_SKIPPED = (
        "EntrypointSkipped",
        Category.WARNING,
        "The [image](own-code.md#your-own-image) seems to rely on its `ENTRYPOINT`.",
        "If the program needs what the image's ENTRYPOINT sets up, add --image-entrypoint.",
    )
    SMALL_REQUESTS = (
        "SmallRequests",
        Category.WARNING,
        "A GPU job has only the chart's requests for a CPU rank. The chart's `jobs.gpuRankRequests` sets them for all"
        " jobs.",
        "Request enough for each pod's GPUs with --cpu and --memory.",
    )
    NO_SPOT_NOTICE = (
        "NoSpotNotice",
        Category.WARNING,
        "The job selects Karpenter's [spot nodes](scheduling.md#spot-nodes), and would get no SIGTERM before one goes.",
        "Set scheduling.interruptible, so that the job saves before a spot node is reclaimed.",
    )
    QUEUE_IGNORED = (
        "QueueIgnored",
        Category.WARNING,
        "A pod of a job with `scheduling.queue` got a node without being admitted.",
        "Have the admin check that Kueue runs, with its pod integration on for this namespace.",
    )
    OPERATOR_TOO_OLD = (
        "OperatorTooOld",
        Category.WARNING,
        "A later release wrote the job's status. The operator leaves the job alone, and its ranks go on.",
        "Have the admin upgrade Trainyard again. Until then nobody restarts, suspends or ends the job.",
    )
    IGNORED_LOCALLY = (
        "IgnoredLocally",
        Category.WARNING,
        "A local run leaves out the fields that only a cluster can honour.",
        "To use the fields that the message names, submit without --local.",
    )
    SCALE_UP_WAITING = (
        "ScaleUpWaiting",
        Category.WARNING,
        "A worker that the autoscaler asked for cannot start yet. The job goes on with the workers that it has.",
        "Wait for a node, or check that group's gpusPerNode, resources, nodeSelector and tolerations.",
    )
    BATCH_CHANGES = (
        "BatchChanges",
        Category.WARNING,
        "An [elastic job](size.md) runs a program whose global batch may depend on the number of nodes.",
        "Use trainyard_checkpoint.Batches, checkpoint.automatic, or a trainer's globalBatchSize: docs/size.md.",
    )
    CHECKPOINT_RANKS_CHANGED = (
        "CheckpointRanksChanged",
        Category.WARNING,
        "The world size has changed, and every rank got rank 0's state of the parts named.",
        "Resume at the size that saved the checkpoint, or keep one data position for all ranks.",
    )
    CHECKPOINT_NOT_SAVED = (
        "CheckpointNotSaved",
        Category.WARNING,
        "A regular save was dropped because the storage was unreachable.",
        "Check the storage. Until a save succeeds, a restart goes back further.",
    )
    CHECKPOINT_NOT_PRUNED = (
        "CheckpointNotPruned",
        Category.WARNING,
        "Old checkpoints could not be deleted.",
        "Give the job the right to delete under checkpoint.uri.",
    )
    CHECKPOINT_NOT_LASTING = (
        "CheckpointNotLasting",
        Category.WARNING,
        "The checkpoint folder is lost with the pod.",
        _SHARE_THE_LOCATION,
    )
    CHECKPOINT_NOT_FENCED = (
        "CheckpointNotFenced",
        Category.WARNING,
        "The S3 server has no `If-Match` on writes.",
        "Run one job at a time on that checkpoint.uri, or use a store that has If-Match.",
    )
    CHECKPOINT_BEYOND_END = (
        "CheckpointBeyondEnd",
        Category.WARNING,
        "The checkpoint is past this job's last step, so the model is the longer run's.",
        "For a shorter run, use another checkpoint.uri.",
    )
    DATA_CHANGED = (
        "DataChanged",
        Category.WARNING,
        "A trainer resumed on other data than its checkpoint was trained on.",
        "If the change is not meant, put the data back or use another checkpoint.uri.",
    )
    OUTPUT_NOT_LASTING = (
        "OutputNotLasting",
        Category.WARNING,
        "The model is saved to a folder that is lost with the pod.",
        "Put the output on S3, on HDFS or on a volume.",
    )
    NO_EVAL_DATA = ("NoEvalData", Category.WARNING, "A trainer evaluates on rows that it trained on.", "Set evalData.")
    AUC_UNDEFINED = (
        "AucUndefined",
        Category.WARNING,
        "Every evaluation row has the same label, so there is no AUC.",
        "Evaluate on rows of both labels.",
    )
    ROWS_SKIPPED = (
        "RowsSkipped",
        Category.WARNING,
        "A trainer skipped null or empty rows.",
        "If the count is a surprise, check the column's name and the data.",
    )
    ROWS_HELD_OUT = (
        "RowsHeldOut",
        Category.WARNING,
        "The data has no eval split, so a trainer evaluates on rows that it holds out.",
        "To train on every row, give the data an eval split.",
    )
    MODEL_HEAD_MISSING = (
        "ModelHeadMissing",
        Category.WARNING,
        "The pretrained model has no prediction head, so the head starts from random weights.",
        "Expect a high loss at first, or start from a model that has its head.",
    )
    PRECISION_EMULATED = (
        "PrecisionEmulated",
        Category.WARNING,
        "The job asks for `bf16` on hardware that lacks it.",
        "For faster steps on this hardware, choose another precision.",
    )
    LOGS_NOT_SAVED = (
        "LogsNotSaved",
        Category.WARNING,
        "A TensorBoard event file could not be written. The trainer tries again with the next.",
        "Check that the job may write to the place that the message names.",
    )
    CHECKPOINT_FALLBACK = (
        "CheckpointFallback",
        Category.WARNING,
        "`checkpoint.automatic` [cannot serve this set-up](frameworks.md#limits), so the framework's own checkpoints "
        "are kept as artifacts and resumed.",
        "Have the framework save often, since a fault goes back to its last checkpoint.",
    )
    CHECKPOINT_INEXACT = (
        "CheckpointInexact",
        Category.WARNING,
        "A framework's loop resumes, but its data loader [cannot be put back exactly](frameworks.md#limits).",
        "Nothing, unless you need the weights of an unbroken run bit for bit. The message names the setting.",
    )
    SNAPSHOTS_OFF = (
        "SnapshotsOff",
        Category.WARNING,
        "The job keeps no [snapshots in memory](snapshots.md#memory), since they do not fit or it has run out of "
        "memory. A fault goes back to the last checkpoint.",
        "Raise --memory (resources.limits.memory) by what the warning names, or save more often: --checkpoint-every.",
    )
    SNAPSHOT_LOST = (
        "SnapshotLost",
        Category.WARNING,
        "A [snapshot](snapshots.md#going-back-to-storage) was damaged, had lost both holders of a part, or led to two "
        "failures, so the job went on from an older state.",
        "Nothing, if it is rare. Spread the pods over nodes, and have a node whose snapshots are damaged checked.",
    )
    AGENT_SILENT = (
        "AgentSilent",
        Category.WARNING,
        "A pod does not report, but [answers the other pods](recovery.md#lost-nodes). Training goes on.",
        "Check the way from that pod to the operator. Until it reports, no set of artifacts is stored.",
    )
    HISTORY_NOT_KEPT = (
        "HistoryNotKept",
        Category.WARNING,
        "Logs and metrics are not reaching the job's [store](keeping.md#when-storage-fails). Training goes on.",
        _MEND_THE_STORE,
    )
    ARTIFACTS_NOT_KEPT = (
        "ArtifactsNotKept",
        Category.WARNING,
        "Artifacts are not reaching the job's store, or have not been quiet for a long time. Training goes on.",
        _MEND_THE_STORE + " If the files never rest, lower artifacts.quietSeconds.",
    )
    ARTIFACTS_DIFFER = (
        "ArtifactsDiffer",
        Category.WARNING,
        "Two nodes wrote one path differently, and the file of the lower node rank is kept.",
        "Have one rank write that file, or put the rank in its name.",
    )
    STORING_ARTIFACTS = (
        "StoringArtifacts",
        Category.WAITING,
        "The program has ended, and its last files are going to the store.",
        "Wait. If the message names an error, mend the store, or copy the files out with kubectl cp.",
    )
    ARTIFACTS_NOT_STORED = (
        "ArtifactsNotStored",
        Category.FATAL,
        "The program succeeded, but its last files could not be stored within `artifacts.waitSeconds`.",
        _MEND_THE_STORE + " Then go on from the last whole set: trainyard rerun {job}.",
    )
    ARTIFACTS_NOT_RESTORED = (
        "ArtifactsNotRestored",
        Category.FATAL,
        "The artifacts that an attempt was to start from are missing or damaged, or cannot be written in its pod.",
        "Check artifacts.from, and that the pod's user may write to artifacts.paths.",
    )
    NO_STORE = (
        "NoStore",
        Category.FATAL,
        "The job has artifacts, but no store that outlives its pods.",
        "Give it one: --store s3://BUCKET/FOLDER, or a folder on a claim. An admin can set jobs.store for all jobs.",
    )
    RAY_STORAGE_UNUSABLE = (
        "RayStorageUnusable",
        Category.WARNING,
        "Ray cannot write to `checkpoint.uri`, so it [keeps its results](ray.md#checkpoints) in the driver's pod.",
        "Put checkpoint.uri on S3 or on a claim, or give the script a storage_path.",
    )
    SECRETS_WITHHELD = (
        "SecretsWithheld",
        Category.WARNING,
        "The job on an external Ray cluster gets nothing from the Secrets named.",
        "If that cluster may see those Secrets, set ray.forwardSecrets.",
    )
    RAY_CONNECTION_LOST = (
        "RayConnectionLost",
        Category.WARNING,
        "The external Ray cluster stopped answering. Its job is left running, and is asked again.",
        "If this lasts, check the network between the pod and ray.address.",
    )
    RAY_LOG_UNREADABLE = (
        "RayLogUnreadable",
        Category.WARNING,
        "The external Ray cluster does not serve the job's log.",
        "Read the log on that cluster's own machines.",
    )
    RAY_LOG_INCOMPLETE = (
        "RayLogIncomplete",
        Category.WARNING,
        "The end of the log could not be fetched from the external Ray cluster.",
        "Read the rest of the log on that cluster's dashboard.",
    )


KNOWN = {reason.value: reason for reason in Reason}
"""Each reason by its string, for looking up what a status or an Event says."""
