"""Broken hardware, absent ranks, unsaved work and steady messages, on a virtual clock."""

import pytest

from tests.controller.test_policies import crash, running, tell
from tests.controller.world import SETTINGS, World
from trainyard.controller.faults.blame import MAX_HARDWARE_FAULTS
from trainyard.controller.orders import shared_order
from trainyard.controller.pods.complaints import explain
from trainyard.controller.pods.pod_faults import ending

RUNC = "failed to create containerd task: failed to create shim task: OCI runtime create failed: runc create failed: "
HOOK = RUNC + "error running hook #0: nvidia-container-cli: "


def said(world, reason):
    return [event.message for event in world.events if event.reason == reason]


def start_error(message):
    return ending({}, {"trainer": {"terminated": {"reason": "StartError", "exitCode": 128, "message": message}}})


def test_a_hardware_fault_moves_its_pod_and_is_free_only_so_often():
    world = running(restart={"maxFailures": 0})
    for count in range(1, MAX_HARDWARE_FAULTS + 1):
        healthy, broken = world.members
        status = crash(world, 1, reason="HardwareFault", exitCode=1)
        assert (status.phase, status.failures, status.disruptions, status.group.avoid) == (
            "Running",
            0,
            count,
            ["node1"],
        )
        assert (world.members[0], world.members[1] != broken) == (healthy, True)
    status = crash(world, 1, reason="HardwareFault", exitCode=1)
    assert (status.phase, status.reason, status.failures) == ("Failed", "HardwareFault", 1)


def test_a_new_checkpoint_renews_the_allowance_for_hardware_faults():
    world = running(restart={"maxFailures": 0})
    for step in range(1, MAX_HARDWARE_FAULTS + 3):
        tell(world, checkpoint={"uri": f"/runs/{step}", "step": step})
        world.settle()
        assert crash(world, reason="HardwareFault").failures == 0


@pytest.mark.parametrize(
    ("message", "reason", "fatal"),
    [
        (HOOK + "detection error: nvml error: unknown error", "HardwareFault", False),
        (RUNC + "unable to apply cgroup configuration", "HardwareFault", False),
        ("failed to create containerd task: context deadline exceeded", "HardwareFault", False),
        (HOOK + "unsatisfied condition: cuda>=13.0, please update your driver", "GpuDriverTooOld", True),
        (RUNC + 'exec: "train": executable file not found in $PATH', "CannotStart", True),
        (RUNC + "container init was OOM-killed (memory limit too low?) in its cgroup", "CannotStart", True),
        (RUNC + "something new", "CannotStart", False),
    ],
)
def test_a_container_that_cannot_start_is_fatal_only_by_its_own_fault(message, reason, fatal):
    fault = start_error(message)
    assert (fault.failure.reason, fault.fatal) == (reason, fatal)


def test_a_nodes_broken_runtime_moves_the_pod_at_no_cost():
    world = World(restart={"maxFailures": 0})
    world.operate()
    world.kubelet(world.members[1])
    world.exit(world.members[1], start_error(HOOK + "initialization error"))
    status = world.settle()
    assert (status.phase, status.failures, status.disruptions, status.group.avoid) == ("Running", 0, 1, ["node1"])


@pytest.mark.parametrize(
    ("summary", "communicating", "reason", "rank"),
    [
        ("Timed out waiting 45000ms for recv", False, "Hang", 1),
        ("Timed out waiting 45000ms for recv", True, "CommunicationError", 0),
        ("Connection closed by peer", False, "CommunicationError", 0),
    ],
)
def test_a_timeout_is_blamed_on_a_rank_that_never_came(summary, communicating, reason, rank):
    world = running(restart={"maxFailures": 0})
    crash(world, kind="Communication", reason="CommunicationError", summary=summary)
    world.settle(2)
    assert shared_order(world.job).inspect == summary.startswith("Timed out")
    if shared_order(world.job).inspect:
        tell(world, 0, stacks=[])
        tell(world, 1, stacks=[{"rank": 1, "place": "a.py:3 in read", "communicating": communicating}])
    status = world.settle()
    assert (status.reason, status.last_failure.rank, status.failures) == (reason, rank, 1)
    assert ("a.py:3 in read" in status.message) == (reason == "Hang")


@pytest.mark.parametrize(
    ("first", "second", "step"),
    [
        ((1, False), (30, False), 1),
        ((1, True), (30, False), 30),
        ((1, True), (60, True), 60),
        ((60, True), (9, True), 60),
    ],
)
def test_progress_follows_the_pods_that_still_run(first, second, step):
    world = running()
    for node, (reached, exited) in enumerate([first, second]):
        tell(world, node, progress={"step": reached, "exited": exited})
    assert world.settle().progress.step == step


URI = {"checkpoint": {"uri": "s3://runs/a"}}


@pytest.mark.parametrize(
    ("spec", "saves", "early", "advice"),
    [
        ({}, False, True, "Set checkpoint.uri, and have the program save"),
        ({}, True, True, "Set checkpoint.uri."),
        (URI, False, True, "checkpoint.uri only names a place"),
        (URI, True, False, "lower checkpoint.everySeconds"),
    ],
)
def test_a_job_that_saves_nothing_is_told_before_the_loss_and_with_advice_that_fits(spec, saves, early, advice):
    world = running(**spec)
    tell(world, progress={"step": 7}, saves=saves)
    world.settle(29)
    assert not said(world, "ProgressAtRisk")
    world.settle(9)
    assert [advice in message for message in said(world, "ProgressAtRisk")] == [True] * early
    crash(world)
    assert [advice in message for message in said(world, "ProgressLost")] == [True]


@pytest.mark.parametrize(
    ("spec", "report", "told"),
    [
        ({}, {}, True),
        (URI | {"s3": {}}, {}, True),
        ({"volumes": [{"claimName": "runs", "mountPath": "/runs"}]}, {}, False),
        ({}, {"progress": {"step": 7, "etaSeconds": 20}}, False),
        ({}, {"checkpoint": {"uri": "/runs/7"}}, False),
        ({}, {"saves": None}, False),
    ],
)
def test_who_else_is_told_that_its_work_is_at_risk(spec, report, told):
    world = running(**spec)
    tell(world, **{"saves": False} | report)
    world.settle(121)
    assert bool(said(world, "ProgressAtRisk")) == told


def test_a_blocked_jobs_message_stays_with_one_pod_and_with_the_error():
    world = World(image="no-such-image")
    world.operate()
    error, pause = explain("ErrImagePull", "not found"), explain("ImagePullBackOff", 'Back-off pulling image "x"')
    messages = set()
    for node, obstacle in [(1, error), (0, error), (1, pause), (0, pause), (1, error)]:
        world.change(world.members[node], obstacle=obstacle)
        world.flush()
        world.operate()
        messages.add(world.status.message)
    assert messages == {f"0/2 nodes are ready. Pod {world.members[1]}: {error.message}"}


@pytest.mark.parametrize(
    ("spec", "hints"),
    [
        ({}, []),
        ({"image": "mine"}, ["useImageUser", "useImageEntrypoint"]),
        ({"image": "mine", "useImageUser": True}, ["useImageEntrypoint"]),
    ],
)
def test_something_missing_in_the_users_image_names_the_settings_that_could_find_it(spec, hints):
    world = running(restart={"maxFailures": 0}, **spec)
    message = crash(world, reason="ModuleMissing", summary="No module named 'apex'").message
    assert [hint for hint in ("useImageUser", "useImageEntrypoint") if hint in message] == hints


SPOT = {"nodeSelector": {"karpenter.sh/capacity-type": "spot"}}


@pytest.mark.parametrize(
    ("spec", "reasons"),
    [
        ({}, []),
        ({"gpusPerNode": 1}, ["SmallRequests"]),
        ({"gpusPerNode": 1, "resources": {"limits": {"cpu": 8}}}, []),
        (SPOT, ["NoSpotNotice"]),
        (SPOT | {"scheduling": {"interruptible": True}}, []),
    ],
)
def test_warnings_at_the_start(monkeypatch, spec, reasons):
    monkeypatch.setattr("tests.controller.world.SETTINGS", SETTINGS.model_copy(update={"rank_requests": {"cpu": 1}}))
    assert [event.reason for event in running(**spec).events if event.warning] == reasons
