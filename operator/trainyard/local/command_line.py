"""The command line and variables of a pod's training container, rewritten to work on this machine."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.local.ports import LOOPBACK

USERS_OWN = ("HOME", "USER", "OMP_NUM_THREADS")
"""The user's values of these win over the runtime's."""
PIP_DESTINATIONS = ("PIP_PREFIX", "PIP_ROOT", "PIP_TARGET", "PIP_USER")
"""These variables would send spec.pip's packages out of the pod's folder."""
POD_ONLY = ("TRAINYARD_OWN_SHARED_MEMORY",)
"""These variables are true only in a pod: a local job shares the whole machine's shared memory."""


@dataclass(frozen=True, slots=True)
class PodShare:
    """What one pod has of this machine."""

    folder: Path
    """The folder that stands in for the pod's /trainyard."""
    channel: str
    """The URL of the channel."""
    gpus: str
    """The value of CUDA_VISIBLE_DEVICES."""
    port: int
    """The port of the rendezvous, or of Ray's head."""


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Expand $(NAME) as the kubelet does. An unknown name stays as it is, and $$ is a dollar sign."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)", lambda found: variables.get(found[1], found[0]) if found[1] is not None else "$", text
    )


def environment_of(container: Json, job: Job, share: PodShare) -> dict[str, str]:
    environment = _inherited(job) | {"CUDA_VISIBLE_DEVICES": share.gpus}
    local = _local_values(job, share)
    kept = {name for name in USERS_OWN if name in environment} - {variable.name for variable in job.spec.env or []}
    for variable in container["env"]:  # in order, since each may refer to earlier ones
        name = variable["name"]
        if name in local:
            environment[name] = local[name]
        elif name not in (*kept, *POD_ONLY) and "valueFrom" not in variable:
            environment[name] = expand(_with_local_path(variable.get("value", ""), share), environment)
    return environment | local


def argv_of(container: Json, job: Job, share: PodShare, environment: Mapping[str, str]) -> list[str]:
    argv = [expand(word, environment) for word in (*container["command"], *container["args"])]
    split = argv.index("--") if "--" in argv else len(argv)
    python, *agent = (_with_local_path(word, share) for word in argv[:split])
    options = _ray_options(share, head="--role=head" in agent) if job.spec.uses_ray else []
    return [sys.executable if python == "python3" else python, *agent, *options, *argv[split:]]


def uploader_argv(container: Json, share: PodShare) -> list[str]:
    """Return the sidecar's command. It is not isolated here, since the user may have installed it with --user."""
    _, _, *command = (_with_local_path(word, share) for word in container["command"])
    return [sys.executable, "-P", *command, *(expand(word, {}) for word in container["args"])]


def _with_local_path(word: str, share: PodShare) -> str:
    return re.sub(r"^(--[\w-]+=)?/trainyard/", lambda found: f"{found[1] or ''}{share.folder}/", word)


def _inherited(job: Job) -> dict[str, str]:
    dropped = ("TRAINYARD_", *(PIP_DESTINATIONS if job.spec.pip else ()))
    environment = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    programs = os.path.dirname(sys.executable)
    if programs not in os.get_exec_path():  # so that a command finds this environment's python and torchrun
        environment["PATH"] = os.pathsep.join([programs, *os.get_exec_path()])
    return environment | {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}


def _local_values(job: Job, share: PodShare) -> dict[str, str]:
    """Return the variables whose values differ from those in a pod."""
    values = {
        "TRAINYARD_CHANNEL": share.channel,
        "TRAINYARD_POD_IP": LOOPBACK,
        "TRAINYARD_LASTING_PATHS": '["/"]',
        "TRAINYARD_SHARED_FOLDER": "1",
    }
    if not job.spec.uses_ray:
        rendezvous = {"MASTER_ADDR": LOOPBACK, "MASTER_PORT": str(share.port)}
        return values | rendezvous | {f"PET_{name}": value for name, value in rendezvous.items()}
    return values | {
        "TRAINYARD_RAY_PORT": str(share.port),
        "TRAINYARD_RAY_HOME": str(share.folder / "home"),
        "RAY_TMPDIR": str(share.folder.parent),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or Ray, on Linux too, trades loopback for the machine's address
    }


def _ray_options(share: PodShare, head: bool) -> list[str]:
    """Return the options that let several Ray nodes share a machine. They come last, and so override earlier ones."""
    options = {"min-worker-port": 0, "max-worker-port": 0, "dashboard-agent-listen-port": 0}
    if head:
        options["port"] = share.port
    return [f"--ray=--{option}={value}" for option, value in options.items()]
