"""A process that imports the preloaded modules once, and forks a rank whenever the agent asks.

It answers on descriptor 3, in lines of JSON: first why forking would be unsafe, or null; then each rank's process id.
With noted imports, the first answer is the list of those that it has imported, or the number of the note that it should
not have followed.
"""

from __future__ import annotations

import gc
import importlib.util
import json
import os
import socket
import sys
import time
import traceback
from typing import Any, NoReturn

from trainyard_agent.in_rank import noted_imports, run_program

IMPLIED = {"torch": "torch._dynamo"}  # the optimizer imports it at its first step, which takes seconds
# This package imports nothing, so that Ray Data's tasks load no torch. Preloading it means preloading its driver.
DRIVERS = {"trainyard_trainers.movielens": "trainyard_trainers.movielens.pipeline"}
HARMLESS_THREADS = ("jemalloc",)  # it restarts them in a child


def _preload(modules: list[str]) -> str | None:
    for module in modules:
        try:
            importlib.import_module(DRIVERS.get(module, module))
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            return f"importing {module} raised {error!r}"
    for module, implied in IMPLIED.items() if modules else ():
        if module in sys.modules and importlib.util.find_spec(implied):
            importlib.import_module(implied)
    return None


def _hazard() -> str | None:
    """Return why forking this process would be unsafe, or None."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return "a preloaded module initialised CUDA"
    if not (child := os.fork()):  # pools that know about forks, such as OpenBLAS's, end their threads here
        os._exit(0)
    os.waitpid(child, 0)
    others = [_thread_name(task) for task in os.listdir("/proc/self/task") if int(task) != os.getpid()]
    if any(name and not name.startswith(HARMLESS_THREADS) for name in others):
        return "a preloaded module started a thread or ran a tensor operation"
    return None


def _thread_name(task: str) -> str:
    try:
        with open(f"/proc/self/task/{task}/comm") as file:
            return file.read()
    except OSError:
        return ""


def _serve(agent: socket.socket) -> tuple[dict[str, Any], list[int]]:
    """Fork a rank for each request. Only the rank returns, with its request and its output's descriptors."""
    while True:
        mark, descriptors, _, _ = socket.recv_fds(agent, 1, 2)
        if not mark:
            os._exit(0)
        with agent.makefile("rb") as lines:
            request = json.loads(lines.readline())
        if not (middle := os.fork()):
            # The middle process leaves at once, so that the rank becomes the agent's child, as a cold one is.
            middle = os.getpid()
            if not (pid := os.fork()):
                while os.getppid() == middle:  # a program may watch its parent, and take a new one for its end
                    time.sleep(0.0005)
                return request, descriptors
            _answer(agent, pid)
            os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)
        os.waitpid(middle, 0)


def _answer(agent: socket.socket, value: object) -> None:
    agent.sendall(json.dumps(value).encode() + b"\n")


def _become_rank(variables: dict[str, str], descriptors: list[int]) -> None:
    os.setsid()
    for target, descriptor in enumerate(descriptors, start=1):
        os.dup2(descriptor, target)
        os.close(descriptor)
    os.environ.update(variables)
    noted_imports.refresh_rank()
    # Python's own random module reseeds itself after a fork.
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()


def _refuse(agent: socket.socket, why: str | int) -> NoReturn:
    _answer(agent, why)
    os._exit(1)


def main(kind: str, target: str, modules: list[str]) -> None:
    """Serve the agent. With no modules given, the agent sends the notes of a cold rank's imports."""
    with socket.socket(fileno=3) as agent:
        agent.set_inheritable(False)
        run_program.set_search_path(kind, target)
        imported = None
        if not modules:
            with agent.makefile("rb") as lines:
                notes = json.loads(lines.readline())
            if (unfit := noted_imports.import_all(notes, _hazard)) is not None:
                _refuse(agent, unfit)
            imported = [note["module"] for note in notes if note["module"] in sys.modules]
        if why := _preload(modules) or _hazard():
            _refuse(agent, why)
        gc.freeze()  # or each rank's first collection would copy every page that holds an object
        _answer(agent, imported)
        request, descriptors = _serve(agent)
    _become_rank(request["variables"], descriptors)
    run_program.set_search_path(request["kind"], request["words"][0])  # a warm cluster runs one program after another
    run_program.run(request["kind"], request["words"][0], request["words"][1:])


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
