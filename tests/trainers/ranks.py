"""Running a trainer as the agent does: real ranks, forked from a process that has imported it."""

import json
import multiprocessing.forkserver
import os
import runpy
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.storage.minio_server import free_port
from trainyard_agent.in_rank import status_file

SUBSET = Path(__file__).parents[1] / "data" / "mnist"
MODULE = "trainyard_trainers.mnist"
QUIET = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}


class Rank(NamedTuple):
    code: int
    log: str
    note: dict


def become_rank(environment, folder, program, arguments):
    import torch

    torch.set_num_threads(1)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    log = os.open("log", os.O_WRONLY | os.O_CREAT)
    os.dup2(log, 1)
    os.dup2(log, 2)
    program(*arguments)


def trainer(given, flags, module=MODULE):
    sys.argv[1:] = [*given, *map(str, flags.get(int(os.environ.get("RANK", "0")), []))]
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def parent_with(*modules):
    """A process has one fork server, so one that preloaded other modules is replaced."""
    context, server = multiprocessing.get_context("forkserver"), multiprocessing.forkserver._forkserver
    if server._preload_modules != list(modules):
        server._stop()
        context.set_forkserver_preload(list(modules))
    return context


@pytest.fixture
def warm_parent():
    return parent_with(MODULE, "pytest", "torch.distributed.fsdp")


@pytest.fixture
def spawn(warm_parent, tmp_path_factory):
    """Run a function on `size` ranks, each in a folder of its own, to their end."""

    def run(size, program, *arguments):
        meeting = {"WORLD_SIZE": str(size), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
        folders = [tmp_path_factory.mktemp("rank") for _ in range(size)]
        processes = []
        try:
            for rank, folder in enumerate(folders):
                environment = {**os.environ, **QUIET, "TMPDIR": str(folder), status_file.FOLDER_VARIABLE: str(folder)}
                if size > 1:
                    environment |= meeting | {"RANK": str(rank), "LOCAL_RANK": str(rank)}
                environment["CUDA_VISIBLE_DEVICES"] = ""
                processes.append(
                    warm_parent.Process(target=become_rank, args=(environment, folder, program, arguments))
                )
                processes[-1].start()
            for process in processes:
                process.join()
        finally:
            for process in processes:
                process.kill()
        return [
            Rank(process.exitcode, (folder / "log").read_text(), status_file.read(folder / f"{process.pid}.note") or {})
            for process, folder in zip(processes, folders, strict=True)
        ]

    return run


@pytest.fixture
def launch(spawn):
    """Run the trainer on `size` ranks. `flags` gives single ranks flags of their own."""

    def run(size, flags=None, program=trainer, **parameters):
        given = ["--parameters", json.dumps({"data": SUBSET} | parameters, default=str)]
        return spawn(size, program, given, flags or {})

    return run
