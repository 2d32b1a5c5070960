"""Installs a job's pip requirements over the image's own packages, which may be read-only.

pip runs in a virtual environment that sees those packages, so it fetches only what is missing and removes nothing.
"""

from __future__ import annotations

import os
import re
import shlex
import site
import subprocess
import sys
import venv

from trainyard_agent.agent_socket import AgentSocket
from trainyard_agent.supervisor.faults.diagnosis import MAX_MESSAGE
from trainyard_agent.supervisor.launch import site_folder

TRANSIENT = re.compile(r"Retrying \(Retry|timed out|Connection (reset|broken)|HTTP error 5\d\d")
NOTEWORTHY = re.compile("Successfully installed|WARNING|ERROR|.* requires .*, (but|which) ")
EXCEPTION = re.compile(r"[A-Za-z_][\w.]*(Error|Exception)(: |$)")
MAX_LINES = 12


def arguments_of(requirements: list[str]) -> list[str]:
    return [word for line in requirements for word in (shlex.split(line) if line.startswith("-") else [line])]


def install(folder: str, requirements: list[str]) -> str | None:
    """Install the requirements into a virtual environment. Return pip's output if it fails, and otherwise None."""
    venv.create(folder, symlinks=True)
    inherited = [path for path in (site.getusersitepackages(), *site.getsitepackages()) if os.path.isdir(path)]
    with open(os.path.join(site_folder(folder), "image.pth"), "w") as file:
        file.writelines(f"import site; site.addsitedir({path!r})\n" for path in inherited)
    if not requirements:
        return None
    defaults = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_CACHE_DIR": "1", "PIP_PROGRESS_BAR": "off"}
    if os.path.exists(configuration := os.path.join(sys.prefix, "pip.conf")):
        defaults["PIP_CONFIG_FILE"] = configuration
    words = [os.path.join(folder, "bin", "python"), "-m", "pip", "install", "--no-input", *arguments_of(requirements)]
    print(f"[trainyard] Installing {len(requirements)} requirement{'s' * (len(requirements) != 1)} with pip")
    pip = subprocess.run(
        words, env={**defaults, **os.environ}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    lines = [line for line in pip.stdout.splitlines() if not line.startswith("Requirement already satisfied")]
    for line in lines if pip.returncode else filter(NOTEWORTHY.match, lines):
        print(line)
    return "\n".join(lines) if pip.returncode else None


def error_message(output: str) -> str:
    """Return pip's error with its cause first. Where pip or a build crashed, that is the traceback's last line."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    first = next((index for index, line in enumerate(lines) if line.lower().startswith("error")), 0)
    retries = [line for line in lines[:first] if TRANSIENT.search(line)]
    raised = [line for line in lines[first:] if EXCEPTION.match(line)]
    shown = dict.fromkeys([*raised[-1:], *lines[first:][:1], *retries[-1:], *lines[first:][-MAX_LINES:]])
    return "\n".join(line[:400] for line in shown)[:MAX_MESSAGE]


def main() -> int:
    agent = AgentSocket()
    request = agent.receive()
    try:
        output = install(request["folder"], request["requirements"])
    except ValueError as error:
        output = f"ERROR: a line of spec.pip cannot be read: {error}"
    return 0 if output is None else agent.fail("PipFailed", error_message(output), retry=bool(TRANSIENT.search(output)))


if __name__ == "__main__":
    sys.exit(main())
