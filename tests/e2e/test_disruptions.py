"""Faults of the cluster. None uses up maxFailures, and a program that exits 0 on SIGTERM has not succeeded."""

import pytest

from tests.e2e import faults
from tests.e2e.faults import loop, stepping
from tests.e2e.job import PROMPT_SECONDS, counters, script
from tests.waiting import eventually

ONE_DISRUPTION = {"attempt": 2, "failures": 0, "disruptions": 1, "restarts": 1}


def delete(job, **options):
    job.cluster.send("DELETE", f"{job.core}/pods/{job.pod_name(1)}", options)


@pytest.mark.parametrize(
    ("disrupt", "reason"),
    [
        pytest.param(delete, "PodDeleted", marks=pytest.mark.slow),
        pytest.param(lambda job: delete(job, gracePeriodSeconds=0), "PodDeleted", marks=pytest.mark.slow),
        (faults.evict, "Evicted"),
    ],
    ids=["deleted", "force-deleted", "evicted"],
)
def test_a_lost_pod_is_replaced_alone_under_a_new_name(apply, disrupt, reason):
    job = apply(timeouts={"graceSeconds": 5}, **loop(maxFailures=0))
    stepping(job)
    kept, lost = job.pod_name(0), job.pod_name(1)
    disrupt(job)

    assert job.until(phase="Restarting")["reason"] == reason
    status = job.succeeds()
    assert counters(status) == ONE_DISRUPTION
    assert (status["lastFailure"]["reason"], status["lastFailure"]["pod"]) == (reason, lost)
    assert job.pod_name(0) == kept
    assert job.pod_name(1) != lost


def test_a_quota_that_the_job_itself_fills_does_not_block_a_replacement(cluster, namespace, apply):
    cluster.quota(namespace, "one", services="1")
    job = apply(nodes=2, **script("import os, signal; os.environ['TRAINYARD_ATTEMPT'] == '2' or signal.pause()"))
    job.until(phase="Running")
    faults.evict(job)
    assert counters(job.succeeds(30)) == ONE_DISRUPTION


@pytest.mark.disruptive
def test_preemption_by_priority(cluster, namespace, apply):
    classes = "/apis/scheduling.k8s.io/v1/priorityclasses"
    cluster.send("POST", classes, {"metadata": {"name": namespace}, "value": 1000})
    try:
        with cluster.capacity("nvidia.com/gpu", 1):
            job = apply(gpusPerNode=1, **loop(maxFailures=0))
            stepping(job)
            apply("urgent", gpusPerNode=1, podTemplate={"spec": {"priorityClassName": namespace}}, **script("pass"))
            status = job.succeeds()
    finally:
        cluster.send("DELETE", f"{classes}/{namespace}")
    assert (counters(status), status["lastFailure"]["reason"]) == (ONE_DISRUPTION, "Preempted")


@pytest.mark.disruptive
def test_a_powered_off_node(cluster, apply):
    node = faults.node_without_operator(cluster)
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
    spread["labelSelector"] = {"matchLabels": {"trainyard.dev/job": "job"}}
    job = apply(podTemplate={"spec": {"topologySpreadConstraints": [spread]}}, **loop(maxFailures=0))
    stepping(job)
    [lost] = [pod["metadata"]["name"] for pod in job.pods() if pod["spec"]["nodeName"] == node]

    with faults.powered_off(cluster, node):
        status = job.until(phase="Succeeded", seconds=PROMPT_SECONDS)
        eventually(lambda: not cluster.get(f"{job.core}/pods/{lost}"), "the dead node's pod to go", 90)
    assert counters(status) == ONE_DISRUPTION
    assert (status["lastFailure"]["reason"], status["lastFailure"]["node"]) == ("NodeLost", node)


@pytest.mark.slow
def test_five_evictions_and_five_suspensions_use_up_nothing(apply):
    job = apply(timeouts={"graceSeconds": 2}, **loop(11, maxFailures=0))
    for attempt in range(1, 11, 2):
        stepping(job, attempt)
        faults.evict(job, attempt // 2 % 2)
        stepping(job, attempt + 1)
        job.edit(suspend=True)
        job.until(phase="Suspended")
        job.edit(suspend=False)
    assert counters(job.succeeds()) == {"attempt": 11, "failures": 0, "disruptions": 5, "restarts": 5}


def test_an_evicted_entrypoint_that_exits_0_has_not_succeeded(apply):
    program = 'trap "exit 0" TERM; echo up; [ "$TRAINYARD_ATTEMPT" = 2 ] || { sleep inf & wait; }'
    job = apply(nodes=2, args=["sh", "-c", program], restart={"maxFailures": 0})
    job.logs("up", 2)
    faults.evict(job)
    assert counters(job.succeeds(PROMPT_SECONDS)) == ONE_DISRUPTION


@pytest.mark.parametrize(("save", "grace"), [(3, 30), pytest.param(60, 120, marks=pytest.mark.slow)])
def test_every_rank_gets_the_grace_period_to_save(apply, save, grace):
    program = f"""
        import os, signal, time
        from trainyard_agent import report
        if os.environ["TRAINYARD_ATTEMPT"] == "1":
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
            print("up")
            signal.sigwait([signal.SIGTERM])
            time.sleep({save})
            report(step=7, checkpoint="/saved/by-" + os.environ["RANK"])
    """
    job = apply(nodes=2, timeouts={"graceSeconds": grace}, **script(program))
    job.logs("] up\n", 2)
    faults.evict(job)
    assert job.succeeds(200)["checkpoint"] == {"uri": "/saved/by-0", "step": 7}
