"""Builds the request that submits one attempt to Ray."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

from trainyard_agent.in_rank import status_lines
from trainyard_agent.supervisor import launch
from trainyard_submitter.options import Options

REMOTE_PREFIX = "TRAINYARD_REMOTE_"
JOB_VARIABLES = ("TRAINYARD_JOB", "TRAINYARD_JOB_UID", "TRAINYARD_ATTEMPT", "TRAINYARD_RESUME_FROM")
# Otherwise ray.init() fails on any field or variable that the script sets too.
DEFAULT_VARIABLES = {"RAY_OVERRIDE_JOB_RUNTIME_ENV": "1"}
REMOTE_CODE = "${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}"
PATH_REQUIREMENT = re.compile(r"((?:-[rcef]|--(?:requirement|constraint|editable|find-links))[ =]*)?([^\[]+)(\[.*\])?")


class Submission:
    def __init__(self, options: Options, environment: Mapping[str, str]) -> None:
        self.options = options
        self.attempt = int(environment["TRAINYARD_ATTEMPT"])
        self._prefix = f"{environment['TRAINYARD_JOB']}-{environment['TRAINYARD_JOB_UID']}-"
        self.id = f"{self._prefix}{self.attempt}"
        self.variables = {
            **DEFAULT_VARIABLES,
            **{n.removeprefix(REMOTE_PREFIX): v for n, v in environment.items() if n.startswith(REMOTE_PREFIX)},
            **{name: environment[name] for name in JOB_VARIABLES if name in environment},
            status_lines.SWITCH_VARIABLE: "1",
        }

    def attempt_of(self, submission_id: str) -> int | None:
        """Return the attempt that a submission belongs to, or None if it is another job's."""
        match = re.fullmatch(re.escape(self._prefix) + "([0-9]{1,16})", submission_id)
        return int(match[1]) if match else None

    @property
    def entrypoint(self) -> str:
        """The driver's shell command. With exec, Ray sees the driver's own exit code or signal, and not the shell's."""
        kind = self.options.kind
        launcher = [] if kind == "command" else ["python", "-m", "trainyard_agent.in_rank.run_program", kind]
        return shlex.join(["exec", *launcher, *(launch.expand(word, self.variables) for word in self.options.words)])

    def request(self, library: str, code: str | None) -> dict[str, Any]:
        """Return the body of the submission. `library` and `code` are the names of uploaded packages."""
        runtime_env: dict[str, Any] = {
            "env_vars": {name: shield(value) for name, value in self.variables.items()},
            "py_modules": [f"gcs://{library}"],
        }
        if code:
            runtime_env["working_dir"] = f"gcs://{code}"
        if self.options.pip:
            requirements = [self._located(requirement) for requirement in self.options.pip]
            if requirements != list(self.options.pip):  # Ray reuses an environment for as long as this list is the same
                requirements.append(f"# {code}")
            runtime_env["pip"] = {"packages": requirements, "pip_check": False}
        metadata = {name.lower(): self.variables[name] for name in JOB_VARIABLES[:3]}
        return {
            "submission_id": self.id,
            "entrypoint": self.entrypoint,
            "runtime_env": runtime_env,
            "metadata": metadata,
        }

    def _located(self, requirement: str) -> str:
        """Make a requirement's relative path absolute, because Ray does not run pip in the working directory."""
        match = PATH_REQUIREMENT.fullmatch(requirement)
        if not match or not self.options.code:
            return requirement
        option, path, extras = match.groups("")
        is_path = option or "/" in path or path == "." or path.endswith((".whl", ".tar.gz", ".zip"))
        if is_path and not os.path.isabs(path) and os.path.exists(self.options.code / path):
            return f"{option}{REMOTE_CODE}/{path}{extras}"
        return requirement


def shield(value: str) -> str:
    """Protect the dollar signs in a variable's value from Ray, which expands $X and ${X} and has no escape.

    Ray then deletes each unset ${X} in a single pass, so an unset variable after the dollar sign does the job.
    """
    return re.sub(r"\$(?=[\w{])", "$${TRAINYARD_NEVER_SET}", value)
