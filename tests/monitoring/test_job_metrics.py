"""A job's series, and its lines in the log."""

import json
import logging

import pytest

from tests.controller.world import SETTINGS, World
from trainyard.controller.faults.restarts import MAX_CAUSES
from trainyard.controller.pods.state import PodState
from trainyard.monitoring import logs
from trainyard.monitoring.job_metrics import JobMetrics


def series(world, name, pods=()):
    samples = (sample for family in JobMetrics([(world.job, pods)], world.now).collect() for sample in family.samples)
    return {tuple(s.labels.values())[2:]: s.value for s in samples if s.name == f"trainyard_job_{name}"}


def test_time_moves_between_writes_and_recovery_is_that_of_the_last_fault():
    world = World()
    world.settle(10)
    assert series(world, "last_recovery_seconds") == {}
    for first_step in (3, 2):
        world.fail(world.members[0], reason="Exception")
        world.settle(5)
        world.agents[world.members[0]].more = {"pace": {"firstStepSeconds": first_step}}
        world.settle(5)
    assert series(world, "last_recovery_seconds") == {(): 2}
    assert series(world, "seconds") == {("queued",): 0, ("training",): 25, ("recovering",): 5}
    assert series(world, "restarts_total") == {("Exception",): 2}


def test_a_program_cannot_make_up_series_without_end():
    world = World(restart={"maxFailures": 99})
    for number in range(MAX_CAUSES + 3):
        world.settle(10)
        world.fail(world.members[0], reason=f"Reason{number}")
        world.settle()
    causes = series(world, "restarts_total")
    assert (len(causes), causes["Other",]) == (MAX_CAUSES + 1, 3)


def test_only_gpus_on_a_node_are_held():
    devices = (("amd.com/gpu", 4), ("rdma/hca", 1))
    states = ({"node": "a"}, {"node": "a", "deleting": True}, {"node": "a", "released": True}, {})
    assert series(World(), "gpus", [PodState("pod", "uid", "job", devices=devices, **state) for state in states]) == {
        (): 8
    }


@pytest.mark.parametrize("log_format", ["json", "text"])
def test_a_jobs_words_stay_on_one_line_with_its_name(log_format):
    record = logging.makeLogRecord({"msg": "one\ntwo", "levelname": "INFO", "namespace": "team", "job": "mnist"})
    [line] = logs.formatter(SETTINGS.model_copy(update={"log_format": log_format})).format(record).splitlines()
    if log_format == "text":
        assert line.endswith(r"team/mnist: one\ntwo")
    else:
        assert {"level": "INFO", "message": "one\ntwo", "job": "mnist"}.items() <= json.loads(line).items()
