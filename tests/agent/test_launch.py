"""The arguments and variables of each process."""

import os
import socket
import subprocess
import sys

import pytest

from trainyard_agent.supervisor.launch import LIBRARY, Launch, expand
from trainyard_agent.supervisor.orders import Order

ORDER = Order(address="10.0.0.1", port=29502, attempt=3, resume_from="s3://runs/7")
SCRIPT = Launch(node=1, nodes=3, processes=2, kind="script", words=["train.py"])


@pytest.fixture
def pod_variables(monkeypatch):
    variables = {}
    monkeypatch.setattr(os, "environ", variables)
    return variables


@pytest.mark.parametrize(
    ("word", "expanded"),
    [
        *[("$(A)", "1"), ("x$(A)$(A)y", "x11y"), ("$(EMPTY)", ""), ("$(NESTED)", "$(A)")],
        *[("$$", "$"), ("$$(A)", "$(A)"), ("$$$(A)", "$1")],
        *[(word, word) for word in ["$(UNSET)", "$A", "${A}", "$(A", "$()", "$", "$(echo $$)", "$($(A))"]],
    ],
)
def test_expansion_is_the_kubelets(word, expanded):
    assert expand(word, {"A": "1", "EMPTY": "", "NESTED": "$(A)"}) == expanded


def test_the_programs_words_are_not_the_agents_options(pod_variables):
    pod_variables.update(NODE_RANK="1", NNODES="3")
    launch = Launch.parse(["--processes=2", "--", "script", "train.py", "--", "--processes=9"])
    assert (launch.nodes, launch.ranks, launch.words) == (3, [2, 3], ["train.py", "--", "--processes=9"])


@pytest.mark.parametrize("arguments", [[], ["--"], ["--", "script"], ["--", "binary", "a"]])
def test_nothing_to_run_is_refused(arguments, capsys):
    with pytest.raises(SystemExit):
        Launch.parse(arguments)
    assert "name what to run" in capsys.readouterr().err


def test_a_rank_knows_its_place_and_attempt(pod_variables):
    pod_variables.update(RANK="1", MASTER_PORT="29500", TRAINYARD_ATTEMPT="1")
    expected = {
        "RANK": "3",
        "LOCAL_RANK": "1",
        "GROUP_RANK": "1",
        "WORLD_SIZE": "6",
        "LOCAL_WORLD_SIZE": "2",
        "MASTER_ADDR": "10.0.0.1",
        "MASTER_PORT": "29502",
        "TORCHELASTIC_RESTART_COUNT": "2",
        "TRAINYARD_ATTEMPT": "3",
        "TRAINYARD_RESUME_FROM": "s3://runs/7",
        "TRAINYARD_NOTES": "/status",
    }
    assert expected.items() <= SCRIPT.environment(ORDER, 3, "/status").items()


def test_a_command_starts_its_own_ranks(pod_variables):
    pod_variables.update(RANK="1", PET_MASTER_PORT="29500")
    command = SCRIPT._replace(kind="command")
    seen = command.environment(ORDER, None, "/status")
    assert (command.ranks, seen["RANK"], seen["PET_MASTER_PORT"]) == ([None], "1", "29502")
    assert "LOCAL_RANK" not in seen


def test_the_users_variables_stay_and_the_agents_go(pod_variables):
    pod_variables.update(PYTHONPATH="/mine", TORCH_NCCL_ASYNC_ERROR_HANDLING="0", TRAINYARD_CHANNEL_TOKEN="/token")
    seen = SCRIPT.environment(ORDER, 2, "/status")
    assert (seen["PYTHONPATH"], seen["TORCH_NCCL_ASYNC_ERROR_HANDLING"]) == (f"/mine:{LIBRARY}", "0")
    assert "TRAINYARD_CHANNEL_TOKEN" not in seen
    assert pod_variables["PYTHONPATH"] == "/mine"


@pytest.mark.slow
def test_a_rank_sees_what_torchrun_sets(tmp_path, pod_variables):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    inherited = {"PATH": os.defpath, "OMP_NUM_THREADS": "1", "TMPDIR": str(tmp_path), "LC_ALL": "C"}
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    torchrun += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", "--no-python", "sh", "-c", "env > rank-$RANK"]
    subprocess.run(torchrun, env=inherited, cwd=tmp_path, check=True)
    theirs = dict(line.split("=", 1) for line in (tmp_path / "rank-1").read_text().splitlines())
    order = Order(address="127.0.0.1", port=port, attempt=1)
    ours = Launch(0, 1, 2, "script", ["train.py"]).environment(order, 1, "/status")

    from_the_shell = {"PWD", "OLDPWD", "SHLVL", "_"}
    for_torchruns_own_agent = {"TORCHELASTIC_ERROR_FILE", "TORCHELASTIC_SIGNALS_TO_HANDLE"}
    names = theirs.keys() - inherited.keys() - from_the_shell - for_torchruns_own_agent
    expected = {name: theirs[name] for name in names} | {"TORCHELASTIC_USE_AGENT_STORE": "False"}  # rank 0 serves it
    assert "LOCAL_RANK" in names
    assert {name: ours.get(name) for name in names} == expected
