"""A job's spec on this machine: what cannot run here, what has no effect here, and where results go."""

import importlib.util
import os
import shlex
import sys
from pathlib import Path

from trainyard.api.model import Json
from trainyard.api.ray import RayCluster
from trainyard.api.roles import nodes_wanted
from trainyard.api.spec import Spec
from trainyard.runtimes import stores
from trainyard.runtimes.sizing import sized
from trainyard.settings import Settings

SILENCE_SECONDS = 60
"""Longer than on a cluster: a dead agent is seen at once here, so a silent one is most likely only short of CPU."""
DEFAULT_STORE = ".trainyard"

_CTR = "ctr", ("torch", "numpy", "pyarrow", "torchrec", "fbgemm_gpu")
EXTRAS = {
    "mnist": ("trainers", ("torch", "numpy")),
    "dlrm": _CTR,
    "dcn": _CTR,
    "modernbert": ("modernbert", ("torch", "numpy", "pyarrow", "safetensors", "tensorboard", "transformers")),
    "movielens": ("ray", ("torch", "numpy", "pyarrow", "ray")),
    "averaging": ("ray", ("torch", "numpy", "ray")),
}
"""For each trainer, the extra that installs it and the modules that it needs."""
DROPPED = (
    "template",
    "image",
    "useImageUser",
    "useImageEntrypoint",
    "envFrom",
    "s3.secretName",
    "hdfs.configMap",
    "huggingFace",
    "volumes",
    "sharedMemory",
    "nodeSelector",
    "tolerations",
    "scheduling",
    "elastic",
    "spareNodes",
    "ray.head",
    "suspend",
)
DROPPED_FROM_GROUPS = ("maxNodes", "idleSeconds", "nodeSelector", "tolerations")


def check_runnable(spec: Spec) -> None:
    """Raise ValueError, with the way out, if the job cannot run on this machine."""
    if sys.platform != "linux":
        raise ValueError(f"a local job needs Linux, and this is {sys.platform}: use a container, WSL or a cluster")
    if not spec.has_agent:
        raise ValueError("an image's entrypoint cannot run locally: give a script, module or command")
    if spec.code and not spec.code.files:
        field = "configMap" if spec.code.config_map else "uri"
        raise ValueError(f"code.{field} cannot be used locally: leave code out, and run in the folder that holds it")
    if spec.ray and spec.ray.cluster == RayCluster.EXTERNAL:
        raise ValueError("ray.cluster: External cannot run locally: leave ray out to run Ray on this machine")
    python = shlex.quote(sys.executable)
    if spec.pip:  # the job's packages may bring what is missing, so only pip is checked
        if not importlib.util.find_spec("pip"):
            raise ValueError(f"spec.pip needs pip, which this Python lacks: {python} -m ensurepip")
    elif spec.trainer or spec.uses_ray:
        user = f"the {spec.trainer.chosen[0]} trainer" if spec.trainer else "runtime Ray"
        extra, modules = EXTRAS[spec.trainer.chosen[0]] if spec.trainer else ("ray", ("ray",))
        if missing := [module for module in modules if not importlib.util.find_spec(module)]:
            raise ValueError(
                f"{user} needs {', '.join(missing)}: {python} -m pip install 'trainyard-operator[{extra}]'"
            )


def localized(spec: Spec, folder: Path) -> tuple[Spec, list[str]]:
    """Return the spec that runs here, and the fields that are ignored. The workspace takes care of `code`."""
    fields = spec.to_json()
    ignored = [path for path in DROPPED if _drop(fields, path)]
    ignored += [f"env.{variable.name}.valueFrom" for variable in spec.env or [] if variable.value_from]
    if spec.resources:
        ignored.append("resources (but for counting threads and GPUs)")
    if spec.pod_template:
        ignored.append("podTemplate (but for its plain variables)")
    for group in fields.get("ray", {}).get("groups", []):
        given = [name for name in DROPPED_FROM_GROUPS if group.pop(name, None) is not None]
        ignored += [f"ray.groups.{group['name']}.{name}" for name in given]
        group["nodes"] = group["nodes"] or 1  # nothing here would add a worker later
    if _drop(fields, "ray.cluster") == RayCluster.KUBERAY:
        ignored.append("ray.cluster")
    _drop(fields, "code")
    _drop(fields, "ttlSecondsAfterFinished")
    _anchor_results(fields, folder)
    return Spec.model_validate(fields), ignored


def _drop(fields: Json, path: str) -> object:
    parent, _, name = path.rpartition(".")
    return (fields.get(parent, {}) if parent else fields).pop(name, None)


def _anchor_results(fields: Json, folder: Path) -> None:
    """Make the paths of results absolute, under `folder`, since the working directory may be a temporary one."""
    places = [(parameters, "output") for parameters in fields.get("trainer", {}).values()]
    if "checkpoint" in fields:
        places.append((fields["checkpoint"], "uri"))
    elif places:
        places[0][0].setdefault("output", "output")
    if "artifacts" in fields and "checkpoint" not in fields:
        fields.setdefault("store", DEFAULT_STORE)
    places += [(fields, "store")] * (fields.get("store") != stores.NONE)
    if "/" in fields.get("artifacts", {}).get("from", ""):
        places.append((fields["artifacts"], "from"))
    for holder, key in places:
        if key in holder and ":/" not in holder[key]:
            holder[key] = str(folder / os.path.expanduser(holder[key]))


def settings_for(spec: Spec) -> Settings:
    """Return the settings that stand in for the chart's. Each rank gets an equal share of the cores."""
    share = len(os.sched_getaffinity(0)) // (nodes_wanted(None, spec) * sized(spec, {}).processes)
    return Settings(
        agent_image="local",
        trainer_image="local",
        cuda_trainer_image="local",
        rank_requests={"cpu": max(1, share)},
        gpu_rank_requests={"cpu": max(1, share)},
        silence_seconds=SILENCE_SECONDS,
        probe_seconds=0,
        local=True,
    )
