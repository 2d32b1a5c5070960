"""Ray drivers for the cluster tests."""

import json
import random
import re

from tests.e2e.job import script
from tests.waiting import eventually

# A raylet gives up if its start is starved of CPU, so Ray's pods ask for more than those of the tests beside them.
WORKER = {"requests": {"cpu": "200m", "memory": "1Gi"}}
HEAD = {"resources": WORKER}

# Each step is a task that outlives a lost worker. The driver ends when the file `done` appears.
STEPS = """
import json, os, time, ray, helper
from trainyard_agent import report

ray.init()
attempt, step = os.environ["TRAINYARD_ATTEMPT"], int(os.environ.get("TRAINYARD_RESUME_FROM", "/0").rpartition("/")[2])
nodes = [node for node in ray.nodes() if node["Alive"]]
seen = {"pid": os.getpid(), "from": step, "nodes": {node["NodeID"]: node["Resources"] for node in nodes}}
while True:
    step += 1
    assert ray.get(helper.work.remote(step)) == attempt
    report(checkpoint=f"/steps/{step}", checkpoint_step=step, driver=attempt)
    if step == seen["from"] + 1:
        print(f"attempt {attempt}:", json.dumps(seen))
    if os.path.exists("/tmp/done"):
        break
    time.sleep(0.2)
"""
HELPER = """
import os, ray
from trainyard_agent import report

@ray.remote(max_retries=-1)
def work(step):
    report(step=step, worker=os.environ["TRAINYARD_ATTEMPT"])
    return os.environ["TRAINYARD_ATTEMPT"]
"""


def on_ray(cluster="Pods", **ray):
    return {"runtime": "Ray", "resources": WORKER, "ray": {"cluster": cluster, "head": HEAD} | ray}


def steps():
    spec = script(STEPS)
    spec["code"]["files"]["helper.py"] = HELPER
    return spec


def stepping(job, attempt):
    """Wait until the attempt's driver has run a task, and return its process id, first step and nodes."""
    pattern = re.compile(rf"attempt {attempt}: (.*)")
    eventually(lambda: pattern.search(job.log(0)) or job.status.get("phase") == "Failed", job.story)
    assert job.status["phase"] != "Failed", job.story()
    return json.loads(pattern.search(job.log(0))[1])


def finish(job):
    job.exec(0, "touch", "/tmp/done")
    return job.succeeds()


def with_role(job, role):
    return [pod for pod in job.pods() if pod["metadata"]["labels"]["trainyard.dev/role"] == role]


def pid_of(job, node, name):
    listing = job.exec(node, "sh", "-c", "grep . /proc/[0-9]*/comm; true")
    return re.search(rf"/proc/(\d+)/comm:{name}$", listing, re.MULTILINE)[1]


def upload_ratings(cluster, namespace, rows=6000):
    """Upload learnable ratings with sparse ids, as a spreadsheet saves them, and return their URI."""
    chance = random.Random(0)
    pairs = chance.sample([(user, movie) for user in range(150) for movie in range(100)], rows)
    lines = [f"{user * 7 + 1};{movie * 1000 + 3};{1 + user % 3 + movie % 2},5;0" for user, movie in pairs]
    text = "\r\n".join(["\ufeffRatings", "UserID;MovieID;Rating;Timestamp", *lines])
    cluster.s3.put_object(Bucket="datasets", Key=f"{namespace}/ratings.csv", Body=text.encode())
    return f"s3://datasets/{namespace}/ratings.csv"


def driver_of(job):
    """Return the process id of the driver, which is the agent's youngest child."""
    return max(map(int, job.exec(0, "cat", "/proc/1/task/1/children").split()))
