"""Artifacts and history on the cluster: with real sidecars, S3, HDFS, Ray and lost nodes."""

import time

import pytest

from tests.e2e import faults
from tests.e2e.job import SMALL, counters, script
from tests.e2e.ray_jobs import on_ray
from tests.keeping.jobs import PRELUDE
from trainyard.client import Client, KeptJob

ARTIFACTS = {"paths": ["out"], "quietSeconds": 1, "resume": {"when": "out/0", "args": ["--resume"]}}
TWO_ATTEMPTS = """
print("attempt", ATTEMPT, sys.argv[1:], tree())
report(step=ATTEMPT, loss=1 / ATTEMPT)
put(f"out/{RANK}", str(ATTEMPT))
if ATTEMPT == 1:
    signal.pause()
"""
RESTORED = "attempt 2 ['--resume'] {'out/0': b'1', 'out/1': b'1'}"


def contents(kept_job, folder):
    return {file.name: file.read_text() for file in kept_job.download(folder).artifacts}


def with_both_files(job):
    return job.until(lambda status: status.get("artifacts", {}).get("files") == 2)


def test_files_and_lines_outlive_a_deleted_pod_and_the_job(cluster, apply, kept, tmp_path):
    job = apply(nodes=2, artifacts=ARTIFACTS, **script(PRELUDE + TWO_ATTEMPTS))
    with_both_files(job)
    cluster.send("DELETE", f"{job.core}/pods/{job.pod_name(1)}")
    status = job.succeeds()
    assert counters(status) == {"attempt": 2, "failures": 0, "disruptions": 1, "restarts": 1}
    assert job.log().count(RESTORED) == 2
    of_rank_1 = ["[rank 1] attempt 1 [] {}", f"[rank 1] {RESTORED}"]
    assert list(map(str, Client(job.namespace).logs("job", rank=1))) == of_rank_1
    assert list(map(str, Client(job.namespace).logs("job", rank=1, attempt=2))) == of_rank_1[1:]

    cluster.send("DELETE", job.path)
    forgotten = KeptJob.find("s3://jobs", "job", job.namespace)
    assert (forgotten.job.status.phase, contents(forgotten, tmp_path)) == ("Succeeded", {"0": "2", "1": "2"})
    assert [attempt.reason for attempt in forgotten.job.status.attempts] == ["PodDeleted", "Completed"]
    assert [row.values for row in forgotten.metrics()] == [{"loss": 1.0}, {"loss": 0.5}]


def test_a_restarted_uploader_tells_half_a_file_from_one_that_came_with_the_code(apply):
    program = """
if ATTEMPT == 1:
    put("out/half", "h"), print("written"), until(Path("/tmp/fail").exists), die()
print(tree())
"""
    spec = script(PRELUDE + program)
    spec["code"]["files"]["out/seed"] = "s"
    job = apply(artifacts={"paths": ["out"], "quietSeconds": 600}, **spec)
    job.logs("written")
    faults.kill_container(job.pod(), name="trainyard-upload")
    job.exec(0, "touch", "/tmp/fail")
    job.succeeds()
    assert "{'out/seed': b's'}" in job.log()


@pytest.mark.slow
@pytest.mark.parametrize("place", ["hdfs", "image user"])
def test_a_suspended_job_keeps_its_files_and_lines(cluster, apply, kept, tmp_path, namespace, place):
    more = {"image": cluster.settings["condaImage"], "useImageUser": True}
    if place == "hdfs":
        more = {"store": faults.hack("start-hdfs").strip() + "/user/research/jobs", "hdfs": {"user": "research"}}
    else:
        level = {"pod-security.kubernetes.io/enforce": "baseline"}
        cluster.send("PATCH", f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": level}})
    job = apply(nodes=2, artifacts=ARTIFACTS, **script(PRELUDE + "os.umask(0o77)" + TWO_ATTEMPTS), **more)
    with_both_files(job)
    job.edit(suspend=True)
    job.until(phase="Suspended")
    assert "[rank 0] attempt 1 [] {}" in map(str, Client(job.namespace).logs("job"))
    job.edit(suspend=False)
    job.succeeds()
    assert (job.log().count(RESTORED), contents(kept(job), tmp_path)) == (2, {"0": "2", "1": "2"})


@pytest.mark.slow
@pytest.mark.ray
def test_a_ray_job_keeps_what_its_driver_and_its_tasks_write(apply, kept, tmp_path):
    program = """
import ray
ray.init()
task = ray.remote(lambda: (tree(), put("out/task", str(ATTEMPT))))
print("the worker has", ray.get(task.remote())[0])
put("out/driver", str(ATTEMPT))
if ATTEMPT == 1:
    until(Path("/tmp/fail").exists), sys.exit(1)
"""
    job = apply(artifacts={"paths": ["out"], "quietSeconds": 2}, **on_ray(), **script(PRELUDE + program))
    with_both_files(job)
    job.exec(0, "touch", "/tmp/fail")
    job.succeeds()
    assert "the worker has {'out/driver': b'1', 'out/task': b'1'}" in job.log(0)
    assert contents(kept(job), tmp_path) == {"driver": "2", "task": "2"}


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_node_without_power_loses_at_most_5_seconds_of_history(cluster, apply, kept):
    program = "while ATTEMPT == 1:\n    print(time.time())\n    time.sleep(0.1)"
    node = faults.node_without_operator(cluster)
    there = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    affinity = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 50, "preference": there}]}
    job = apply(podTemplate={"spec": {"affinity": {"nodeAffinity": affinity}}}, **script(PRELUDE + program))
    job.logs("[rank 0]", 100)
    assert job.pod()["spec"]["nodeName"] == node
    alive_at = time.time()
    with faults.powered_off(cluster, node):
        job.until(phase="Succeeded")
    *_, last, note = kept(job).logs(attempt=1, rank=0)
    assert float(str(last).split()[-1]) > alive_at - 5
    assert (note.gap, "in attempt 1 may be missing" in str(note)) == (True, True)


@pytest.mark.slow
@pytest.mark.disruptive
def test_training_goes_on_while_the_store_is_away_and_nothing_is_lost(apply, kept, tmp_path):
    program = """
for step in range(1, 10**6):
    print(step), report(step=step), time.sleep(0.05)
    if os.path.exists("/tmp/done"):
        break
put("out/last", str(step))
"""
    job = apply(artifacts={"paths": ["out"]}, **script(PRELUDE + program))
    job.until(phase="Running")
    faults.hack("stop-s3")
    try:
        step = job.until(lambda status: "History of" in status.get("notKept", ""))["progress"]["step"]
        job.until(lambda status: status["progress"]["step"] > step)
        job.exec(0, "touch", "/tmp/done")
        job.until(lambda status: "kubectl cp" in status["message"])
    finally:
        faults.hack("start-s3")
    job.succeeds()
    last = int(contents(kept(job), tmp_path)["last"])
    assert [str(line) for line in kept(job).logs(rank=0)] == [f"[rank 0] {step}" for step in range(1, last + 1)]


def test_artifacts_with_a_store_that_would_go_with_the_pods_are_refused_before_any_pod(apply):
    job = apply(store="/tmp/store", artifacts={"paths": ["out"]}, **script("pass"))
    assert (job.fails()["reason"], job.pods()) == ("NoStore", [])


@pytest.mark.parametrize("obstacle", ["LimitRange", "ResourceQuota"])
def test_a_job_that_fits_its_namespace_only_without_the_uploader_runs_without_history(
    cluster, namespace, apply, obstacle
):
    if obstacle == "LimitRange":
        least = {"metadata": {"name": "least"}, "spec": {"limits": [{"type": "Container", "min": {"cpu": "50m"}}]}}
        cluster.send("POST", f"/api/v1/namespaces/{namespace}/limitranges", least)
    else:
        cluster.quota(namespace, "exact", **{"limits.memory": "512Mi"})
    job = apply(nodes=2, resources=SMALL | {"limits": {"memory": "256Mi"}}, **script("pass"))
    status = job.succeeds()
    assert ("store" in status, status["attempt"], status["warnings"]) == (False, 1, ["HistoryNotKept"])


def test_the_pod_of_a_job_that_succeeded_shows_succeeded_however_slow_its_last_upload(apply):
    slow = {"name": "trainyard-upload", "lifecycle": {"preStop": {"sleep": {"seconds": 10}}}}
    job = apply(**script("pass"), podTemplate={"spec": {"initContainers": [slow]}})
    job.succeeds()
    assert [(pod["status"]["phase"], pod["status"].get("reason")) for pod in job.pods()] == [("Succeeded", None)]
