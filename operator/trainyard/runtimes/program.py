"""Builds the agent's command line, which says what a pod runs."""

import json

from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.runtimes import paths
from trainyard.runtimes.environment import literal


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
    if modules is None and (spec.script or spec.module) and spec.restart.in_place and not spec.uses_ray:
        return ["--learn-imports"]
    return [f"--preload={module}" for module in modules or []]


def provision_options(spec: Spec) -> list[str]:
    """Return the options for what the agent installs once in each pod."""
    return [f"--packages={paths.PACKAGES}", *(f"--pip={line}" for line in spec.pip)] if spec.pip else []
