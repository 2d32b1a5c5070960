"""Whatever happens to the operator, training goes on, its reports arrive, and new jobs start."""

import subprocess

import pytest

from tests.e2e import faults, outages
from tests.e2e.cluster import OPERATOR_NAMESPACE, ROOT, kubectl
from tests.e2e.job import SMALL, Job, counters, manifest, script
from tests.waiting import eventually

pytestmark = pytest.mark.disruptive

COUNTING = script("""
    import itertools, time
    from trainyard_agent import report
    for step in itertools.count(1):
        report(step=step)
        time.sleep(0.1)
""")
UNDISTURBED = {"attempt": 1, "failures": 0, "disruptions": 0, "restarts": 0}
ASK = """
import http.client, os, socket, ssl, sys
trust = ssl.create_default_context(cadata=os.environ["TRAINYARD_CHANNEL_CA"])
host = os.environ["TRAINYARD_CHANNEL"].removeprefix("https://").partition(":")[0]
channel = http.client.HTTPConnection(host)
channel.sock = trust.wrap_socket(socket.create_connection((sys.argv[1], 8443)), server_hostname=host)
serial = channel.sock.getpeercert()["serialNumber"]
token = open(os.environ["TRAINYARD_CHANNEL_TOKEN"]).read()
channel.request("GET", "/v1/order", headers={"Authorization": "Bearer " + token})
print(channel.getresponse().status, serial)
"""


def ask(job, operator):
    """Call one replica from the job's pod, and return the HTTP status and the certificate's serial number."""
    return job.exec(0, "python3", "-c", ASK, operator["status"]["podIP"]).split()


@pytest.fixture
def training(cluster, apply):
    outages.settled(cluster)
    job = apply("training", nodes=2, **COUNTING)
    job.until(phase="Running")
    return job


def goes_on(job):
    step = job.status.get("progress", {}).get("step", 0)
    status = job.until(lambda status: status.get("progress", {}).get("step", 0) > step or status["attempt"] > 1)
    assert counters(status) == UNDISTURBED, job.story()


def test_a_leader_that_is_shut_down_hands_over(cluster, apply, training):
    leader = cluster.leader()
    [standby] = [pod for pod in cluster.operator_pods() if pod["metadata"]["uid"] != leader["metadata"]["uid"]]
    assert (ask(training, leader)[0], ask(training, standby)[0]) == ("200", "503")
    holders = cluster.watch(faults.LEASE.rpartition("/")[0], "fieldSelector=metadata.name=trainyard", 60)
    assert next(holders)["spec"]["holderIdentity"] == leader["metadata"]["name"]
    with outages.leader_deleted(cluster):
        names = (lease["spec"].get("holderIdentity", "") for lease in holders)
        assert next(name for name in names if name != leader["metadata"]["name"]) == ""
        assert cluster.leader()["metadata"]["uid"] == standby["metadata"]["uid"]
        apply("new", **script("pass")).succeeds()
        goes_on(training)


@pytest.mark.slow
@pytest.mark.parametrize("outage", [outages.leader_killed, outages.leader_frozen, outages.api_away, outages.black_hole])
def test_no_job_restarts_and_a_new_one_runs(cluster, apply, training, outage):
    if outage is outages.black_hole and subprocess.check_output([ROOT / "hack/cluster", "kind"]).strip() == b"kind":
        pytest.skip("pods on kind cannot reach a proxy on loopback")
    with outage(cluster):
        # The new job outlasts jobs.silenceSeconds, after which an agent that has not found the leader is lost.
        assert counters(apply("new", **script("import time; time.sleep(22)")).succeeds()) == UNDISTURBED
        goes_on(training)
    goes_on(training)
    assert sum(cluster.metrics(pod).get("trainyard_leader", 0) for pod in cluster.operator_pods()) <= 1


@pytest.mark.slow
def test_an_upgrade_brings_the_new_crd_and_certificates_renew(cluster, namespace, apply, training):
    pods = [pod["metadata"]["uid"] for pod in training.pods()]
    with outages.new_chart(cluster):
        eventually(lambda: "LEFT" in kubectl("get", "tj", "-n", namespace, "-o", "wide"), "the new column")
        leader, serials = cluster.leader(), set()
        eventually(lambda: serials.add(ask(training, leader)[1]) or len(serials) > 4, "the first one to have expired")
        apply("new", **script("pass")).succeeds()
        goes_on(training)
    assert [pod["metadata"]["uid"] for pod in training.pods()] == pods


@pytest.mark.slow
def test_what_is_reported_while_nobody_leads_arrives(cluster, apply):
    program = """
        import signal
        from trainyard_agent import report
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        print("up")
        signal.sigwait([signal.SIGTERM])
        report(step=41, checkpoint="s3://runs/last-word")
    """
    outages.settled(cluster)
    job = apply(**script(program))
    job.logs("] up\n")
    with outages.leader_frozen(cluster):
        faults.evict(job, 0)
        status = job.until(attempt=2)
    assert (status["checkpoint"]["uri"], status["lastFailure"]["reason"]) == ("s3://runs/last-word", "Evicted")


@pytest.mark.slow
def test_throttling_is_waited_out(cluster, apply):
    def refusals():
        return sum(count for series, count in cluster.metrics(leader).items() if 'code="429"' in series)

    leader = outages.settled(cluster)
    before = refusals()
    with outages.throttled(cluster):
        job = apply(nodes=16, podTemplate={"spec": {"schedulerName": "nobody"}}, **script("pass"))
        job.await_pods(16)
    assert 0 < refusals() - before < 16 * 16
    assert job.status["reason"] == "Starting"


@pytest.mark.slow
def test_a_replica_that_cannot_watch_is_unready_and_is_not_restarted(cluster, training):
    def containers(field):
        return [pod["status"]["containerStatuses"][0][field] for pod in cluster.operator_pods()]

    binding = f"/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/trainyard:{OPERATOR_NAMESPACE}"
    subjects, restarts = cluster.get(binding)["subjects"], containers("restartCount")
    cluster.send("PATCH", binding, {"subjects": []})
    try:
        eventually(lambda: not any(containers("ready")), "both replicas to be unready")
    finally:
        cluster.send("PATCH", binding, {"subjects": subjects})
    eventually(lambda: all(containers("ready")), "both replicas to be ready")
    goes_on(training)
    assert containers("restartCount") == restarts


@pytest.mark.slow
def test_a_watched_namespace_that_refuses_the_operator_holds_up_no_other_and_trains_on(cluster, namespace, training):
    bindings = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/rolebindings"
    with cluster.namespace() as other, outages.upgraded(cluster, f'watchNamespaces=["{other}", "{namespace}"]'):
        [binding] = cluster.get(bindings)["items"]
        path = f"{bindings}/{binding['metadata']['name']}"
        cluster.send("PATCH", path, {"subjects": []})
        kubectl("delete", "pods", "-n", OPERATOR_NAMESPACE, "-l", "app.kubernetes.io/component=operator")
        outages.settled(cluster)
        # The new job outlasts the 30 s after which a dismissed agent ends its ranks.
        spec = {"resources": SMALL, "image": cluster.settings["plainImage"]} | script("import time; time.sleep(32)")
        Job.apply(cluster, other, manifest("new", spec)).succeeds()
        cluster.send("PATCH", path, {"subjects": binding["subjects"]})
        goes_on(training)
