"""Turning a command into `script` or `module`, where that keeps its meaning."""

import re
import shlex

from trainyard.api.model import Json
from trainyard.client.importing.fields import Field, filled

_PYTHON = ("python", "python3")
_RENDEZVOUS_FLAGS = ("node-rank", "master-addr", "master-port", "rdzv-backend", "rdzv-endpoint", "rdzv-id")
_PER_GPU = ("auto", "gpu", "$(PET_NPROC_PER_NODE)")
_OLD_HOST = re.compile(r"-(master|worker|node-\d+)-\d+\b")
_QUOTED = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")


def escaped(text: str) -> str:
    """Escape $(NAME) and $$ in a text, so that neither is expanded."""
    return re.sub(r"\$(?=[$(])", "$$", text)


def processes_of(field: Field) -> int | None:
    """Return Kubeflow's processes per node. None means one for each GPU, as it does in a spec."""
    if re.fullmatch(r"[0-9]{1,9}", str(field.value)):
        return int(field.take())
    if field.value in _PER_GPU:
        field.take()
    else:
        field.drop("a pod has one rank for each GPU, else one: set processesPerNode to a number")
    return None


def for_pytorch(spec: Json, container: Field, template: Json | None = None) -> Json:
    """Return the spec with the container's command in the shortest form that starts the same processes.

    `template` is the spec of the job's template, whose GPUs and variables decide that too.
    """
    words, template = [*container["command"].words(), *container["args"].words()], template or {}
    variables = spec.get("env", []) + template.get("env", [])
    options_in_env = any(variable["name"].startswith("PET_") for variable in variables)
    one_rank = ranks_per_node(template | spec) == 1
    program = None
    if "command" in spec and not options_in_env:
        if (arguments := _after_torchrun(words)) is not None:
            program = _torchrun(arguments, spec.get("nodes", 1), container)
        elif one_rank and "torch.distributed.launch" not in words:  # else it starts processes itself
            program = _python(words)
    if program:
        return filled({key: value for key, value in spec.items() if key not in ("command", "args")} | program)
    for key in ("command", "args"):
        if any(map(_OLD_HOST.search, container[key].words())):
            container[key].remark("it seems to name a pod of the old job: use $(MASTER_ADDR) and $(MASTER_PORT)")
    return spec


def ranks_per_node(spec: Json) -> int:
    return int(spec.get("processesPerNode") or spec.get("gpusPerNode") or 1)


def for_ray(entrypoint: str) -> Json:
    """Return the spec's fields for a Ray entrypoint. Ray runs it in a shell, which stays only if it needs one."""
    line = entrypoint.strip()
    bare = _QUOTED.sub("_", line)
    if not re.fullmatch(r"[\w./][\w./-]*( [\w ./:=,@%+-]*)?", bare):
        return {"command": ["bash", "-c", escaped(line)]}
    words = [escaped(word) for word in shlex.split(line)]
    return filled(_python(words) or {"command": words})


def _python(words: list[str]) -> Json | None:
    match [words[0], *words[2:]] if words[1:2] == ["-u"] else words:
        case [python, "-m", *rest] if python in _PYTHON:
            return _target("module", rest)
        case [python, *rest] if python in _PYTHON:
            return _target("script", rest)
    return None


def _target(kind: str, words: list[str]) -> Json | None:
    pattern = r"\w[\w.]*" if kind == "module" else r"[^-$][^$]*\.py"
    return {kind: words[0], "args": words[1:]} if words and re.fullmatch(pattern, words[0]) else None


def _after_torchrun(words: list[str]) -> list[str] | None:
    if words[:1] == ["torchrun"]:
        return words[1:]
    program = _python(words) or {}
    return program["args"] if program.get("module") == "torch.distributed.run" else None


def _torchrun(words: list[str], nodes: int, container: Field) -> Json | None:
    """Return the spec's fields that stand for torchrun's arguments.

    Return None if an option has no counterpart, or if an argument would get each rank's RANK in place of the pod's.
    """
    kind, fields, replaced = "script", {}, []
    rest = iter(words)
    for word in rest:
        if not word.startswith("-"):
            break
        flag, equals, value = word.removeprefix("--").partition("=")
        flag = flag.replace("_", "-")
        if flag in ("-m", "module"):
            kind = "module"
            continue
        if flag == "standalone" and nodes == 1:
            continue
        value = value if equals else next(rest, "")
        if flag == "nproc-per-node" and re.fullmatch(r"[0-9]{1,9}", value):
            fields["processesPerNode"] = int(value)
        elif flag in _RENDEZVOUS_FLAGS or (flag == "nnodes" and not value.isdigit()):
            replaced.append(f"--{flag}")
        elif (flag, value) != ("nnodes", str(nodes)) and not (flag == "nproc-per-node" and value in _PER_GPU):
            return None
    else:
        return None
    program = _target(kind, [word, *rest])
    if not program or any("$(RANK)" in argument for argument in program["args"]):
        return None
    if replaced:
        container["command"].remark(f"torchrun's {', '.join(replaced)} left out: Trainyard starts the ranks itself")
    return program | fields
