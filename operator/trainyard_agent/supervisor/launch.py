"""Parses the agent's command line, and gives the variables and arguments of each process that the pod runs."""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from trainyard_agent.in_rank import group_check, status_file
from trainyard_agent.in_rank.noted_imports import NVML_CHECK, OF_PLACEMENT
from trainyard_agent.logs.redaction import unmask
from trainyard_agent.supervisor.orders import Order
from trainyard_agent.supervisor.placement import Placement, overridden

LIBRARY = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
OF_A_COMMAND = ("RANK", "MASTER_ADDR", "MASTER_PORT", "PET_MASTER_ADDR", "PET_MASTER_PORT", "TRAINYARD_ATTEMPT")
"""The pod's values of these are for a command. Each rank of a script or a module gets its own."""
AGENTS_OWN = (
    "TRAINYARD_ARTIFACTS",
    "TRAINYARD_CHANNEL",
    "TRAINYARD_CHECK_GPUS",
    "TRAINYARD_MEMORY_VOLUME",
    "TRAINYARD_OVERRIDDEN",
    "TRAINYARD_OWN_SHARED_MEMORY",
    "TRAINYARD_POD_IP",
    "TRAINYARD_PROBE_SECONDS",
    "TRAINYARD_RUN",
    "TRAINYARD_SECRET_NAMES",
)
STARTUP = os.path.join(LIBRARY, "trainyard_agent", "in_rank", "startup")
GCS_PORT = int(os.environ.get("TRAINYARD_RAY_PORT", 6379))  # local jobs share a machine's ports
FOR_RAY_WORKERS = ("TRAINYARD_ATTEMPT", "TRAINYARD_RESUME_FROM", status_file.FOLDER_VARIABLE)


class Launch(NamedTuple):
    node: int
    nodes: int
    processes: int
    kind: str
    words: list[str]
    preload: tuple[str, ...] = ()
    learn_imports: bool = False
    """Whether a warm parent repeats the imports of the first, cold attempt."""
    moves: bool = False
    """Whether the pod's placement may change from one attempt to the next, so that the warm parent must not see it."""
    role: str | None = None
    """In a Ray job: head, worker, driver or submitter."""
    ray: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()
    packages: str | None = None
    log_pattern: str | None = None
    idle_seconds: int | None = None
    """Set in a warm cluster, whose ranks start only once a client has work for them."""
    spool: str | None = None
    overridden: frozenset[str] | None = None
    """The placement variables that the job's `env` sets. None until an order has given a placement."""

    @classmethod
    def parse(cls, arguments: list[str]) -> Launch:
        parser = argparse.ArgumentParser("trainyard_agent", usage="%(prog)s OPTIONS -- script|module|command WORD...")
        parser.add_argument("--processes", type=int, default=1)
        parser.add_argument("--preload", action="append", default=[], metavar="MODULE")
        parser.add_argument("--learn-imports", action="store_true")
        parser.add_argument("--moves", action="store_true")
        parser.add_argument("--role", choices=("head", "worker", "driver", "submitter"))
        parser.add_argument("--ray", action="append", default=[], metavar="OPTION", help="for ray start")
        parser.add_argument("--pip", action="append", default=[], metavar="REQUIREMENT")
        parser.add_argument("--packages", metavar="FOLDER", help="where pip installs")
        parser.add_argument("--log-pattern")
        parser.add_argument("--idle-seconds", type=int)
        parser.add_argument("--spool", metavar="FOLDER", help="for the arguments and results of calls")
        made_for = Placement.of_pod(os.environ)
        parser.set_defaults(node=made_for.node_rank, nodes=made_for.nodes)
        split = arguments.index("--") if "--" in arguments else len(arguments)
        options, program = parser.parse_args(arguments[:split]), arguments[split + 1 :]
        if (program or not options.role) and (len(program) < 2 or program[0] not in ("script", "module", "command")):
            parser.error("name what to run")
        fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in vars(options).items()}
        return cls(kind=program[0] if program else "", words=program[1:], **fields)

    def placed(self, placement: Placement) -> Launch:
        """Return this launch with the node rank and the number of nodes that an order gives."""
        users = overridden(os.environ, placement, self.processes) if self.overridden is None else self.overridden
        return self._replace(node=placement.node_rank, nodes=placement.nodes, overridden=users)

    @property
    def python(self) -> str:
        """The Python for the user's code. After pip it is the virtual environment's, which reads pip's .pth files."""
        return os.path.join(self.packages, "bin", "python") if self.packages else sys.executable

    @property
    def runs_ray(self) -> bool:
        return self.role not in (None, "submitter")

    @property
    def ranks(self) -> list[int | None]:
        """The rank of each process to start. It is None for a driver, and for a command, which starts its own ranks."""
        if self.role:
            return [None] if self.words else []
        first = self.node * self.processes
        return [None] if self.kind == "command" else list(range(first, first + self.processes))

    def parents_environment(self) -> dict[str, str]:
        """Return the variables that the warm parent imports under."""
        hidden = OF_PLACEMENT if self.moves else ()
        return {name: value for name, value in self.shared_environment().items() if name not in hidden}

    def shared_environment(self) -> dict[str, str]:
        """Return the variables that all of the pod's processes share. They change only with its placement."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith(AGENTS_OWN)}
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [environment.get("PYTHONPATH"), LIBRARY]))
        if self.packages:
            installed = site_folder(self.packages)
            environment["PYTHONPATH"] = installed + os.pathsep + environment["PYTHONPATH"]
            environment["PATH"] = os.path.join(self.packages, "bin") + os.pathsep + environment.get("PATH", os.defpath)
        if self.preload:  # so that asking whether there is a GPU does not initialise CUDA in the warm parent
            environment.setdefault(NVML_CHECK, "1")
        if self.role:
            environment.pop("TRAINYARD_ATTEMPT", None)
            return environment
        if self.overridden is not None:
            placed = Placement(self.node, self.nodes).variables(self.processes)
            environment.update({name: placed[name] for name in placed.keys() - self.overridden})
        environment[group_check.COPIES_VARIABLE] = str(self.nodes * len(self.ranks))
        if self.kind == "command":
            return dict(environment, PYTHONPATH=STARTUP + os.pathsep + environment["PYTHONPATH"])
        for name in OF_A_COMMAND:  # or a preloaded module would see them
            environment.pop(name, None)
        world = self.nodes * self.processes
        torchrun = {
            "WORLD_SIZE": world,
            "LOCAL_WORLD_SIZE": self.processes,
            "GROUP_RANK": self.node,
            "GROUP_WORLD_SIZE": self.nodes,
            "ROLE_NAME": "default",
            "ROLE_WORLD_SIZE": world,
            "TORCHELASTIC_RUN_ID": environment.get("TRAINYARD_JOB", "none"),
            "TORCHELASTIC_MAX_RESTARTS": 0,
            "TORCHELASTIC_USE_AGENT_STORE": False,
        }
        return {"TORCH_NCCL_ASYNC_ERROR_HANDLING": "1", **environment, **_texts(torchrun)}

    def environment(self, order: Order, rank: int | None, status_folder: str) -> dict[str, str]:
        """Return all the variables of one process in the order's attempt."""
        values: dict[str, object] = {
            "TRAINYARD_ATTEMPT": order.attempt,
            "TRAINYARD_RESUME_FROM": unmask(order.resume_from, os.environ) or None,
            status_file.FOLDER_VARIABLE: status_folder,
        }
        if self.runs_ray:
            # Ray's workers descend from a node that is older than the attempt. They get its variables from the driver.
            job = {"runtime_env": {"env_vars": _texts({name: values[name] for name in FOR_RAY_WORKERS})}}
            values["RAY_OVERRIDE_JOB_RUNTIME_ENV"] = os.environ.get("RAY_OVERRIDE_JOB_RUNTIME_ENV", "1")
            values.update(
                RAY_ADDRESS=host_and_port(order.head_address, GCS_PORT), RAY_JOB_CONFIG_JSON_ENV_VAR=json.dumps(job)
            )
        elif self.role:
            values["TRAINYARD_TAKES_OVER"] = order.takes_over or None
        else:
            address, port = order.address, order.port
            values.update(MASTER_ADDR=address, MASTER_PORT=port, PET_MASTER_ADDR=address, PET_MASTER_PORT=port)
        if rank is not None:
            values.update(
                RANK=rank,
                ROLE_RANK=rank,
                LOCAL_RANK=rank % self.processes,
                TORCHELASTIC_RESTART_COUNT=order.attempt - 1,
            )
        return {**self.shared_environment(), **_texts(values)}

    def expanded(self, environment: Mapping[str, str]) -> list[str]:
        return [expand(word, environment) for word in self.words]


def expand(word: str, environment: Mapping[str, str]) -> str:
    """Expand a word as the kubelet does: $(NAME) becomes the variable's value if there is one, and $$ becomes $."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda m: "$" if m[1] is None else environment.get(m[1], m[0]), word)


def site_folder(environment: str) -> str:
    return os.path.join(environment, "lib", f"python{sys.version_info[0]}.{sys.version_info[1]}", "site-packages")


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in values.items() if value is not None}
