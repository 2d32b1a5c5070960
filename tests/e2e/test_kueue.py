"""Jobs under the real Kueue, with a quota of two made-up GPUs."""

import contextlib
import itertools
import time

import pytest

from tests.e2e import faults
from tests.e2e.job import counters, script
from tests.waiting import eventually

pytestmark = [pytest.mark.kueue, pytest.mark.disruptive]
KUEUE, GPU = "/apis/kueue.x-k8s.io/v1beta2", "nvidia.com/gpu"
PROGRAM = script("""
    import os, signal, sys
    from trainyard_agent import report
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2])
    print("attempt", os.environ["TRAINYARD_ATTEMPT"])
    received = signal.sigwait([signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2])
    if received == signal.SIGTERM:
        report(step=1, checkpoint="s3://runs/saved")
    sys.exit(3 if received == signal.SIGUSR2 else 0)
""")


@pytest.fixture
def queue(cluster, namespace):
    """Make a queue, and yield a function that tells how many GPUs Kueue has handed out."""
    quota = [{"name": name, "nominalQuota": size} for name, size in (("cpu", 8), ("memory", "32Gi"), (GPU, 2))]
    shared = {
        "namespaceSelector": {},
        "preemption": {"withinClusterQueue": "LowerPriority"},
        "resourceGroups": [
            {"coveredResources": ["cpu", "memory", GPU], "flavors": [{"name": namespace, "resources": quota}]}
        ],
    }
    objects = [
        (f"{KUEUE}/resourceflavors", "ResourceFlavor", {}),
        (f"{KUEUE}/clusterqueues", "ClusterQueue", {"spec": shared}),
        (f"{KUEUE}/namespaces/{namespace}/localqueues", "LocalQueue", {"spec": {"clusterQueue": namespace}}),
        ("/apis/scheduling.k8s.io/v1/priorityclasses", "PriorityClass", {"value": 100}),
    ]

    def reserved():
        flavors = cluster.get(f"{KUEUE}/clusterqueues/{namespace}")["status"].get("flavorsReservation", [])
        return sum(int(used["total"]) for flavor in flavors for used in flavor["resources"] if used["name"] == GPU)

    with contextlib.ExitStack() as stack:
        stack.enter_context(cluster.capacity(GPU, 4))
        for path, kind, body in objects:
            identity = {"apiVersion": "/".join(path.split("/")[2:4]), "kind": kind, "metadata": {"name": namespace}}
            cluster.send("POST", path, identity | body)
            stack.callback(cluster.send, "DELETE", f"{path}/{namespace}")
        yield reserved


@pytest.fixture
def submit(apply, namespace, queue):
    def submit(name, urgent=False, **spec):
        scheduling = {"queue": namespace} | ({"priorityClassName": namespace} if urgent else {})
        usual = {"nodes": 2, "gpusPerNode": 1, "scheduling": scheduling, "restart": {"maxFailures": 0}}
        return apply(name, **usual | (spec if "args" in spec else PROGRAM | spec))

    return submit


def finish(job, attempt=1, signal="USR1"):
    job.logs(f"] attempt {attempt}\n", 2)
    for node in (0, 1) if signal == "USR1" else (0,):
        faults.send(job, signal, 1, node)


def workloads(job):
    return {w["metadata"]["uid"] for w in job.cluster.get(f"{KUEUE}/namespaces/{job.namespace}/workloads")["items"]}


def test_jobs_take_turns_however_each_ends(cluster, submit, queue):
    jobs = [submit("succeeds")]
    jobs[0].until(phase="Running")
    for name in ("fails", "suspended", "deleted", "impatient", "last"):
        jobs.append(submit(name, timeouts={"startupSeconds": 30, "gangSeconds": 1}))
        jobs[-1].until(reason="Queued")
        eventually(lambda: len(workloads(jobs[0])) == len(jobs), "its Workload")
        made = time.time()  # Kueue orders Workloads by whole seconds
        eventually(lambda made=made: int(time.time()) > made, "the next second")
    succeeds, fails, suspended, deleted, impatient, last = jobs
    fails.until(lambda status: "insufficient unused quota for nvidia.com/gpu" in status["message"], 20)
    cluster.send("DELETE", impatient.path)
    eventually(lambda: not impatient.pods(), "its pods to go")

    finish(succeeds)
    succeeds.succeeds()
    finish(fails, signal="USR2")
    assert fails.fails()["reason"] == "ExitCode"
    suspended.until(phase="Running")
    assert "attempt 1" in fails.log()
    suspended.edit(suspend=True)
    deleted.until(phase="Running")
    eventually(lambda: not suspended.pods(), "its pods to go")
    cluster.send("DELETE", deleted.path)
    finish(last)
    assert last.succeeds()["time"]["queuedSeconds"] > 3
    suspended.edit(suspend=False)
    finish(suspended, attempt=2)
    suspended.succeeds()
    warned = {event["reason"] for event in last.events() if event["type"] == "Warning"}
    assert warned <= {"GpuUnusable"}  # which is true of made-up GPUs
    eventually(lambda: queue() == 0 and not deleted.pods(), "the quota to be free")


def test_preemption_is_a_disruption_and_keeps_the_place_in_line(submit):
    job = submit("patient")
    job.logs("] attempt 1\n", 2)
    place = workloads(job)
    urgent = submit("urgent", urgent=True)
    status = job.until(attempt=2, phase="Pending", reason="Queued")
    assert (status["lastFailure"]["reason"], status["checkpoint"]["uri"]) == ("Preempted", "s3://runs/saved")
    finish(urgent)
    finish(job, attempt=2)
    assert counters(job.succeeds()) == {"attempt": 2, "failures": 0, "disruptions": 1, "restarts": 1}
    assert place < workloads(job)


def test_an_entrypoint_that_exits_0_when_preempted_runs_again(submit):
    handler = "import signal, sys; signal.signal(15, lambda *_: sys.exit(0)); print('up'); signal.pause()"
    job = submit("patient", args=["python3", "-c", handler])
    job.logs("up", 2)
    urgent = submit("urgent", urgent=True)
    finish(urgent)
    assert counters(job.until(attempt=2, phase="Running"))["disruptions"] == 1


def test_so_does_one_of_which_a_single_pod_exits_0_when_evicted(submit):
    handler = "import os, signal; signal.signal(15, lambda *_: os._exit(int(os.environ['RANK']))); print('up')"
    job = submit("job", args=["python3", "-c", f"{handler}; signal.pause()"])
    job.logs("up", 2)
    faults.evict(job, 0)
    assert counters(job.until(attempt=2, phase="Running"))["disruptions"] == 1


@pytest.mark.parametrize("in_place", [True, False])
def test_a_failed_pod_is_replaced_within_the_quota(submit, in_place):
    job = submit("job", restart={"maxFailures": 1, "inPlace": in_place})
    job.logs("] attempt 1\n", 2)
    rival, first = submit("rival"), job.pod_name(0)
    rival.until(reason="Queued")
    faults.kill_container(job.pod(1))
    job.until(attempt=2, phase="Running")
    assert (job.pod_name(0) == first, rival.status["reason"]) == (in_place, "Queued")
    finish(job, attempt=2)
    assert counters(job.succeeds()) == {"attempt": 2, "failures": 1, "disruptions": 0, "restarts": 1}
    rival.until(phase="Running")


def test_a_powered_off_node_is_not_waited_for(cluster, submit):
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule"}
    spread |= {"labelSelector": {"matchLabels": {"trainyard.dev/job": "job"}}, "nodeTaintsPolicy": "Honor"}
    job = submit("job", podTemplate={"spec": {"topologySpreadConstraints": [spread]}})
    job.logs("] attempt 1\n", 2)
    place, node = workloads(job), faults.node_without_operator(cluster)
    with faults.powered_off(cluster, node):
        status = job.until(attempt=2, phase="Running", seconds=180)
        assert (status["disruptions"], status["lastFailure"]["reason"]) == (1, "NodeLost")
        job.await_pods(2)
        assert workloads(job) == place
        finish(job, attempt=2)
        job.succeeds()


@pytest.mark.ray
def test_a_ray_job_is_one_group_whose_worker_can_be_replaced(submit, queue):
    driver = script("import ray, signal; ray.init(); print('driving'); signal.pause()")
    job = submit(
        "ray", nodes=1, runtime="Ray", ray={"cluster": "Pods"}, resources={"requests": {"cpu": "100m"}}, **driver
    )
    job.logs("driving")
    faults.evict(job)
    job.until(disruptions=1)
    job.until(reason="Training", attempt=1)
    sets = (w["spec"]["podSets"] for w in job.cluster.get(f"{KUEUE}/namespaces/{job.namespace}/workloads")["items"])
    assert ([pods["name"] for pods in itertools.chain(*sets)], queue()) == (["head", "worker"], 1)
    job.edit(timeouts={"activeSeconds": 1})
    job.fails()
    eventually(lambda: queue() == 0, "the quota to be free")


@pytest.mark.ray
@pytest.mark.parametrize("kind", ["Pods", pytest.param("KubeRay", marks=pytest.mark.kuberay)])
def test_each_group_of_ray_workers_is_admitted_with_its_own_size(submit, queue, kind):
    driver = script("import ray, signal; ray.init(); print('driving'); signal.pause()")
    small = {"requests": {"cpu": "100m"}}
    ray = {"cluster": kind, "groups": [{"name": "cpu", "nodes": 2, "resources": small}]}
    job = submit("ray", nodes=1, runtime="Ray", ray=ray, resources=small, **driver)
    job.logs("driving")
    [workload] = job.cluster.get(f"{KUEUE}/namespaces/{job.namespace}/workloads")["items"]
    assert (sorted(pods["count"] for pods in workload["spec"]["podSets"]), queue()) == ([1, 1, 2], 1)
    job.edit(suspend=True)
    eventually(lambda: queue() == 0, "the quota to be free")


@pytest.mark.kuberay
@pytest.mark.ray
def test_a_ray_cluster_waits_in_the_queue_and_can_be_preempted(submit, queue):
    first = submit("first")
    first.until(phase="Running")
    driver = script("import ray, signal; ray.init(); print('driving'); signal.pause()")
    job = submit("ray", nodes=1, runtime="Ray", resources={"requests": {"cpu": "100m"}}, **driver)
    assert (job.until(reason="Queued")["rayCluster"], job.pods()) == ("KubeRay", [])
    finish(first)
    job.logs("driving")
    urgent = submit("urgent", urgent=True)
    status = job.until(attempt=2, reason="Queued")
    assert (status["failures"], status["disruptions"]) == (0, 1)
    finish(urgent)
    job.until(attempt=2, phase="Running")
    job.edit(suspend=True)
    eventually(lambda: queue() == 0, "the quota to be free")


def test_an_elastic_job_starts_at_its_admitted_size_and_another_size_is_admitted_anew(submit, queue):
    job = submit("elastic", nodes=3, elastic={"minNodes": 1})
    job.until(lambda status: "quota" in status["message"], reason="Queued")
    job.edit(nodes=2)
    assert (job.until(phase="Running")["nodes"]["training"], queue()) == (2, 2)
    first = workloads(job)
    faults.evict(job)
    job.until(lambda status: status["nodes"]["training"] == 1, phase="Running")
    job.until(lambda status: status["nodes"]["training"] == 2, phase="Running")
    assert workloads(job) == first
    job.edit(nodes=1)
    status = job.until(lambda status: status["nodes"]["training"] == 1, phase="Running")
    eventually(lambda: queue() == 1 and not workloads(job) & first, "the first Workload to go")
    assert (status["failures"], status["disruptions"]) == (0, 1)


def test_a_spare_is_admitted_with_its_job_and_gives_its_quota_back_at_the_end(submit, queue):
    job = submit("spared", nodes=1, spareNodes=1)
    job.until(lambda status: status["nodes"]["spare"] == 1, phase="Running")
    assert queue() == 2
    faults.evict(job, 0)
    job.until(lambda status: status["nodes"]["spare"] == 1, phase="Running", attempt=2)
    job.logs("] attempt 2\n")
    faults.send(job, "USR1", 1, 0)
    job.succeeds()
    eventually(lambda: queue() == 0 and len(job.pods()) == 1, "the quota to be free")
