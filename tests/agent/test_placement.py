"""A pod's node rank and the world's size come from each order."""

import json
import os
import sys

import pytest

from trainyard_agent.supervisor.channel import Channel
from trainyard_agent.supervisor.launch import Launch
from trainyard_agent.supervisor.orders import Order, Unreadable
from trainyard_agent.supervisor.placement import Placement

AT_IMPORT = "import os; PID, SEEN = os.getpid(), dict(os.environ); print('imported for', SEEN['WORLD_SIZE'], 'ranks')"
PROGRAM = """
import json, os, signal, sys, early
seen = {"now": dict(os.environ), "at import": early.SEEN, "warm": early.PID != os.getpid(), "words": sys.argv[1:]}
print("seen", json.dumps(seen), flush=True)
signal.pause()
"""
WARM = ("--preload=early",)


def pod_variables(node_rank, nodes, processes=2):
    rendezvous = {"NODE_RANK": node_rank, "NNODES": nodes, "PET_NODE_RANK": node_rank, "PET_NNODES": nodes}
    return {name: str(value) for name, value in dict(rendezvous, RANK=node_rank, WORLD_SIZE=nodes * processes).items()}


def start(pod, options, node_rank=0, nodes=1, words=("script", "train.py")):
    (pod.folder / "early.py").write_text(AT_IMPORT)
    words = (*words, "$(NODE_RANK)/$(NNODES)")
    pod.start("--processes=2", *options, program=PROGRAM, words=words, more=pod_variables(node_rank, nodes))
    pod.reports(state="idle", capabilities=["rank-in-order", "store", "memory", "probes", "resizes", "calls"])


def run(pod, attempt, processes=2, **placement):
    """Runs an attempt, and returns what each of its processes saw."""
    pod.tell("run", attempt, address="127.0.0.1", port=1, **placement)
    seen = [json.loads(pod.logs("seen {").partition("seen ")[2]) for _ in range(processes)]
    pod.reports(attempt=attempt, state="running", warnings={})
    return sorted(seen, key=lambda process: process["now"]["RANK"])


def assert_placed(ranks, node_rank, nodes, warm):
    shared = pod_variables(node_rank, nodes)
    del shared["RANK"]
    shared.update(GROUP_RANK=str(node_rank), GROUP_WORLD_SIZE=str(nodes), ROLE_WORLD_SIZE=str(2 * nodes))
    shared.update(TRAINYARD_COPIES=str(2 * nodes))
    for local, seen in enumerate(ranks):
        assert (seen["now"]["RANK"], seen["now"]["LOCAL_RANK"]) == (str(2 * node_rank + local), str(local))
        assert (seen["warm"], seen["words"]) == (warm, [f"{node_rank}/{nodes}"])
        assert shared.items() <= seen["now"].items()
        assert shared.items() <= seen["at import"].items()


@pytest.mark.parametrize("options", [(), WARM], ids=["cold", "warm"])
def test_a_pod_is_node_0_of_1_and_then_node_1_of_2(pod, options):
    start(pod, options)
    assert_placed(run(pod, 1, nodeRank=0, nodes=1), 0, 1, warm=bool(options))
    pod.tell("stop", 1, nodeRank=1, nodes=2)
    if options:
        assert pod.logs("imported for 4 ranks")
    pod.reports(attempt=1, state="idle")
    assert_placed(run(pod, 2, nodeRank=1, nodes=2), 1, 2, warm=bool(options))


def test_a_pod_whose_rank_moves_keeps_its_warm_parent_which_has_seen_no_placement(pod):
    (pod.folder / "early.py").write_text("import os; PID, SEEN = os.getpid(), dict(os.environ)")
    pod.start(
        "--processes=2", "--moves", *WARM, program=PROGRAM, words=("script", "train.py"), more=pod_variables(0, 1)
    )
    pod.reports(state="idle")
    for seen in run(pod, 1, nodeRank=1, nodes=3):
        assert (seen["warm"], seen["now"]["WORLD_SIZE"], seen["now"]["NODE_RANK"]) == (True, "6", "1")
        assert not seen["at import"].keys() & {"WORLD_SIZE", "NODE_RANK", "NNODES", "GROUP_RANK"}


def test_a_new_spare_is_not_ready_before_it_has_imported_what_its_first_order_names(pod):
    (pod.folder / "timm.py").touch()
    pod.order["tag"] = ""  # the request for the first order is held
    pod.start("--moves", "--learn-imports", more={"PYTHONPATH": str(pod.folder)})
    assert pod.reports()["state"] == "preparing"
    pod.tell("wait", 0, imports="timm")
    assert pod.reports(state="idle")["imports"] == "timm"


def test_ranks_start_cold_when_the_order_to_run_is_the_first_with_a_new_placement(pod):
    start(pod, WARM, node_rank=1, nodes=2)
    assert_placed(run(pod, 1, nodeRank=0, nodes=2), 0, 2, warm=False)


def test_the_warm_parent_imports_before_any_order_and_stays_when_the_order_agrees(pod):
    start(pod, WARM, node_rank=1, nodes=3)
    assert pod.logs("imported for 6 ranks")
    for attempt in (1, 2):
        assert_placed(run(pod, attempt, nodeRank=1, nodes=3), 1, 3, warm=True)


def test_an_older_operator_gets_the_placement_that_the_pod_was_made_for(pod):
    start(pod, WARM, node_rank=1, nodes=3)
    assert_placed(run(pod, 1), 1, 3, warm=True)
    assert_placed(run(pod, 2, nodeRank=0, nodes=1), 0, 1, warm=False)
    assert_placed(run(pod, 3), 1, 3, warm=False)


def test_a_command_gets_the_orders_placement(pod):
    start(pod, (), words=("command", sys.executable, "train.py"))
    [seen] = run(pod, 1, processes=1, nodeRank=1, nodes=2)
    assert pod_variables(1, 2).items() <= seen["now"].items()
    assert (seen["words"], seen["now"]["TRAINYARD_COPIES"]) == (["1/2"], "2")


def test_an_order_to_run_from_an_operator_that_has_seen_no_report_is_fetched_again(monkeypatch):
    monkeypatch.setenv("TRAINYARD_CHANNEL", "http://127.0.0.1:1")
    order, channel = {"action": "run", "attempt": 2, "tag": "t"}, Channel(lambda: None, expects_placement=True)

    def call(path, report=None):
        if report:
            order.update(nodeRank=0, nodes=2)
        return order

    channel._orders.call = call
    channel._listen()
    assert channel.order.placement == (0, 2)


@pytest.mark.parametrize(
    "users",
    [
        {},
        {"WORLD_SIZE": "64"},
        {"NNODES": "1"},
        {"NODE_RANK": "7", "PET_NNODES": "1:4"},
        {"RANK": "", "PET_NNODES": "1"},
    ],
)
@pytest.mark.parametrize("first", [Placement(1, 3), Placement(2, 5)], ids=["as made", "moved"])
def test_a_commands_own_values_win(monkeypatch, users, first):
    monkeypatch.setattr(os, "environ", {**pod_variables(1, 3), **users})
    launch = Launch.parse(["--processes=2", "--", "command", "true"])
    for placement in (first, Placement(0, 1), Placement(1, 3)):
        launch = launch.placed(placement)
        assert {**pod_variables(*placement), **users}.items() <= launch.environment(Order(), None, "/run").items()


def test_a_scripts_ranks_follow_the_order_whatever_the_user_has_set(monkeypatch):
    users = {"NODE_RANK": "0", "PET_NODE_RANK": "0", "NNODES": "1", "WORLD_SIZE": "2"}
    monkeypatch.setattr(os, "environ", {**pod_variables(1, 3), **users})
    launch = Launch.parse(["--processes=2", "--", "script", "train.py"]).placed(Placement(1, 3))
    seen = launch.environment(Order(), launch.ranks[0], "/run")
    assert {**users, "RANK": "2", "GROUP_RANK": "1", "WORLD_SIZE": "6"}.items() <= seen.items()


@pytest.mark.parametrize(
    "fields", [{"nodeRank": 2, "nodes": 2}, {"nodeRank": 0}, {"nodes": 2}, {"nodeRank": False, "nodes": 2}]
)
def test_an_order_to_run_at_a_senseless_placement_is_refused(fields):
    with pytest.raises(Unreadable, match="nodeRank"):
        Order.parse({"action": "run", **fields})


def test_a_pod_beyond_the_new_size_can_still_be_stopped():
    assert Order.parse({"action": "stop", "nodeRank": 2, "nodes": 2}).placement is None
