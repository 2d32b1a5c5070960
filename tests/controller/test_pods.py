"""Reading a pod as the kubelet and the controllers write it."""

import pytest

from trainyard.api import names
from trainyard.controller.pods.state import PodState

THEN = "2026-01-01T00:00:00Z"
DELETING = {"deletionTimestamp": THEN, "deletionGracePeriodSeconds": 30}


def parse(metadata=None, spec=None, **status):
    identity = {"name": "p", "uid": "u", "resourceVersion": "1", "creationTimestamp": THEN}
    return PodState.parse(
        {"metadata": identity | (metadata or {}), "spec": {"containers": [{}]} | (spec or {}), "status": status}
    )


def ended(phase="Failed", **terminated):
    return {"phase": phase, "containerStatuses": [{"name": "trainer", "state": {"terminated": terminated}}]}


def target(reason):
    return {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": reason}]}


def starting(sandbox, **installer):
    return {
        "phase": "Pending",
        "conditions": [{"type": "PodReadyToStartContainers", "status": str(sandbox)}],
        "initContainerStatuses": [{"name": names.INSTALLER, "state": installer}],
        "containerStatuses": [{"name": "trainer", "state": {"waiting": {"reason": "PodInitializing"}}}],
    }


@pytest.mark.parametrize(
    ("metadata", "status", "expected"),
    [
        (None, {"phase": "Running"}, None),
        (None, ended("Succeeded", exitCode=0), None),
        (None, ended(exitCode=3), ("Error", "ExitCode")),
        (None, ended(exitCode=137), ("Signal", "ContainerKilled")),
        (None, ended(exitCode=137, reason="OOMKilled"), ("Limit", "OutOfMemory")),
        (None, ended(exitCode=137, reason="ContainerStatusUnknown"), ("Disruption", "NodeLost")),
        (None, ended(exitCode=128, reason="StartError"), ("Error", "CannotStart")),
        (
            None,
            {"phase": "Failed", "reason": "Evicted", "message": "usage exceeds the limit"},
            ("Limit", "StorageLimit"),
        ),
        (None, {"phase": "Failed", "reason": "Evicted", "message": "low on resource"}, ("Disruption", "Evicted")),
        (None, {"phase": "Failed", "reason": "UnexpectedAdmissionError"}, ("Disruption", "Evicted")),
        (None, ended("Succeeded", exitCode=0) | target("TerminationByKubelet"), ("Disruption", "Evicted")),
        (None, starting(False, waiting={}), None),
        (None, starting(True, terminated={"exitCode": 0}), None),
        (None, starting(False, terminated={"exitCode": 1}), None),
        (None, starting(False, terminated={"exitCode": 0}), ("Disruption", "NodeLost")),
        (None, target("PreemptionByScheduler"), None),
        (DELETING, target("PreemptionByScheduler"), ("Disruption", "Preempted")),
        (DELETING, ended("Succeeded", exitCode=0), ("Disruption", "PodDeleted")),
    ],
)
def test_what_befell_a_pod(metadata, status, expected):
    fault = parse(metadata, **status).fault
    assert (fault and (fault.kind, fault.failure.reason)) == expected


def test_a_pod_on_a_node_that_is_said_to_be_lost_still_tells_why_it_is_taken():
    marks = [{"type": "Ready", "status": "False"}, {"type": "ContainersReady", "status": "True"}]
    pod = parse(DELETING, conditions=marks + target("EvictionByEvictionAPI")["conditions"])
    assert (pod.fault.failure.reason, pod.removal.failure.reason) == ("NodeLost", "Evicted")


@pytest.mark.parametrize("spec", [{"containers": [{}, {}]}, {"initContainers": [{"restartPolicy": "Always"}]}])
def test_a_sidecar_does_not_hide_the_trainers_end(spec):
    assert parse(None, spec, **ended("Running", exitCode=137, reason="OOMKilled")).fault.failure.reason == "OutOfMemory"


@pytest.mark.parametrize(
    ("code", "finished", "reason"),
    [(137, "00:00:09", "ContainerKilled"), (137, "00:02:10", "PodDeleted"), (143, "00:00:10", "PodDeleted")],
)
def test_a_crash_shows_through_kuberays_deletion_of_the_pod(code, finished, reason):
    owner = {"kind": "RayCluster", "name": "cluster"}
    deletion = {"deletionTimestamp": "2026-01-01T00:02:10Z", "deletionGracePeriodSeconds": 120}
    metadata = {"name": "p", "uid": "u", "resourceVersion": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
    state = {"terminated": {"exitCode": code, "finishedAt": f"2026-01-01T{finished}Z"}}
    body = {
        "metadata": metadata | deletion | {"ownerReferences": [owner]},
        "spec": {"containers": [{}]},
        "status": {"phase": "Running", "containerStatuses": [{"name": "trainer", "state": state}]},
    }
    assert PodState.parse(body).fault.failure.reason == reason
