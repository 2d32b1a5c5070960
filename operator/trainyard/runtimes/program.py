"""Builds the agent's command line, which says what a pod runs."""

import json
import re

from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.runtimes import paths
from trainyard.runtimes.environment import literal

RELATIVE_PATH = re.compile(
    r"(-[rcef]|--(requirement|constraint|editable|find-links)\b)[ =]*[^/ =]|\.|[^-/\s][^\s;]*(/|\.(whl|zip|tar\.gz)$)"
)


def under_agent(options: list[str], words: list[str]) -> Json:
    """Return the command and arguments that run `words` under the agent.

    The agent expands $(NAME) in `words`, and not the kubelet, since only the agent knows each rank's variables.
    """
    return {
        "command": ["python3", "-I", "-S", f"{paths.LIBRARY}/trainyard_agent/__main__.py"],
        "args": [literal(word) for word in (*options, "--", *words)],
    }


def words_of(spec: Spec) -> list[str]:
    if spec.trainer:
        name, parameters = spec.trainer.chosen
        program = ["module", f"trainyard_trainers.{name}", "--parameters", literal(json.dumps(parameters.to_json()))]
    elif spec.interactive:
        program = ["module", "trainyard_agent.in_rank.calls.answering"]
    elif spec.script:
        program = ["script", literal(spec.script)]
    elif spec.module:
        program = ["module", literal(spec.module)]
    else:
        program = ["command", *(spec.command or [])]
    return [*program, *(spec.args or [])]


def progress_options(spec: Spec) -> list[str]:
    return [f"--log-pattern={spec.progress.log_pattern}"] if spec.progress and spec.progress.log_pattern else []


def preload_options(spec: Spec) -> list[str]:
    modules = spec.restart.preload
    if modules is None and spec.trainer:
        modules = [f"trainyard_trainers.{spec.trainer.chosen[0]}"]
    runs_python = spec.script or spec.module or spec.interactive
    if modules is None and runs_python and spec.restart.in_place and not spec.uses_ray:
        return ["--learn-imports"]
    return [f"--preload={module}" for module in modules or []]


def provision_options(spec: Spec) -> list[str]:
    """Return the options for what the agent sets up once in each pod. A warm cluster may get packages later."""
    options = [f"--packages={paths.PACKAGES}"] if spec.pip or spec.interactive else []
    if spec.interactive:
        options += [f"--idle-seconds={spec.interactive.idle_limit}", f"--spool={paths.CALLS}"]
    return options + [f"--pip={line}" for line in first_requirements(spec)]


def first_requirements(spec: Spec) -> list[str]:
    """Return what pip installs as a pod starts. A warm cluster's client brings the lines that need its folder."""
    if not spec.interactive or spec.code:
        return spec.pip or []
    lines = [line for line in spec.pip or [] if not needs_code(line)]
    return [] if all(line.startswith("-") for line in lines) else lines


def needs_code(requirement: str) -> bool:
    """Return whether a line of spec.pip names a file or a folder in the working directory."""
    return bool(RELATIVE_PATH.match(requirement)) and "://" not in requirement
