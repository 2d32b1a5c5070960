"""A real Prometheus scrapes the operator, and is asked what the dashboard and the alerts ask."""

import contextlib
import functools
import json
import os
import re
import shutil
import socket
import subprocess
import urllib.error
from urllib.parse import urlencode, urlsplit

import pytest

from tests.e2e import outages
from tests.e2e.cluster import DIRECT, OPERATOR_NAMESPACE, ROOT, kubectl
from tests.e2e.job import script
from tests.waiting import eventually

pytestmark = pytest.mark.disruptive

FILES = ROOT / "charts/trainyard/files"
SCRAPE_JOB = f"{OPERATOR_NAMESPACE}/trainyard"
PROGRAM = """
    import os, signal, time
    from trainyard_agent import report

    if os.environ["TRAINYARD_ATTEMPT"] == "1":
        raise RuntimeError("once")
    for step in range(1, 31):
        report(step=step, total_steps=120, samples_per_second=640)
        time.sleep(0.02)
    signal.pause()
"""


def scrape_config(cluster):
    """Return a scrape job with the ServiceMonitor's labels, which reaches the pods through the API server."""
    targets = []
    for name in (pod["metadata"]["name"] for pod in cluster.operator_pods()):
        path = f"/api/v1/namespaces/{OPERATOR_NAMESPACE}/pods/{name}:8080/proxy/metrics"
        labels = {"__metrics_path__": path, "namespace": OPERATOR_NAMESPACE, "pod": name, "instance": name}
        targets.append({"targets": [urlsplit(cluster._address).netloc], "labels": labels})
    return {"job_name": SCRAPE_JOB, "scrape_interval": "1s", "honor_labels": True, "static_configs": targets}


@pytest.fixture
def query(cluster, tmp_path):
    """Start a Prometheus, and yield a function that returns the labels and value of each series of a query."""
    if not shutil.which("prometheus"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("prometheus is not installed")
    outages.settled(cluster)  # every replica is a target
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    config, log = tmp_path / "prometheus.yaml", tmp_path / "prometheus.log"
    config.write_text(json.dumps({"scrape_configs": [scrape_config(cluster)]}))
    flags = [f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address={address}"]

    def ready():
        with contextlib.suppress(urllib.error.URLError), DIRECT.open(f"http://{address}/-/ready"):
            return True

    def query(expression):
        with DIRECT.open(f"http://{address}/api/v1/query?{urlencode({'query': expression})}") as answer:
            return [(series["metric"], float(series["value"][1])) for series in json.load(answer)["data"]["result"]]

    with log.open("w") as output, subprocess.Popen(["prometheus", *flags], stderr=output) as server:
        try:
            eventually(ready, lambda: f"Prometheus\n{log.read_text()}")
            yield query
        finally:
            server.kill()


def shipped_queries(namespace):
    """Yield the queries of the dashboard's panels and variables, and every metric that an alert reads."""
    text = (FILES / "dashboard.json").read_text()
    for variable, value in {"$job": SCRAPE_JOB, "$namespace": namespace, "$__rate_interval": "1m"}.items():
        text = text.replace(variable, value)
    dashboard = json.loads(text)
    yield from (
        target["expr"] for panel in dashboard["panels"] if panel["type"] != "row" for target in panel["targets"]
    )
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            yield f'{series} and {{{label}!="", __name__=~"trainyard_.+"}}'
    yield from set(re.findall(r"trainyard_\w+", (FILES / "alerts.yaml").read_text()))


def test_a_jobs_life_shows_in_the_metrics_the_dashboard_and_the_log(cluster, namespace, query, apply):
    of_job = f'namespace="{namespace}", trainingjob="watched"'

    def values(name, label=None):
        """Return the metric's values by label. Wait for them, because a slow scrape leaves a gap."""
        found = eventually(lambda: query(f"trainyard_job_{name}{{{of_job}}}"), name)
        return {labels.get(label): value for labels, value in found}

    with cluster.capacity("nvidia.com/gpu", 2):
        job = apply("watched", gpusPerNode=2, processesPerNode=1, **script(PROGRAM))
        eventually(lambda: values("step") == {None: 30}, job.story)

        assert (values("phase", "phase"), values("phase", "reason")) == ({"Running": 1}, {"Training": 1})
        assert values("restarts_total", "cause") == {"Exception": 1}
        for name, value in {"progress_ratio": 0.25, "samples_per_second": 640, "gpus": 2}.items():
            assert values(name) == {None: value}, name
        seconds = values("seconds", "state")
        assert seconds.keys() == {"queued", "training", "recovering"}
        assert min(seconds.values()) > 0
        assert values("last_recovery_seconds")[None] == pytest.approx(seconds["recovering"], abs=0.01)
        assert 0 <= values("goodput_ratio")[None] < 1

        leader = cluster.leader()["metadata"]["name"]
        replicas = {pod["metadata"]["name"]: pod["metadata"]["name"] == leader for pod in cluster.operator_pods()}
        eventually(lambda: {s["pod"]: value for s, value in query("trainyard_leader")} == replicas, replicas)
        for expression in shipped_queries(namespace):  # a rate needs a second scrape
            eventually(functools.partial(query, expression), f"data from {expression}")

        cluster.send("DELETE", job.path)
        # The leader's own series shows that the job's did not vanish through a failed scrape.
        eventually(lambda: query(f"trainyard_leader == 1 unless on() count({{{of_job}}})"), "its series to vanish", 10)

    lines = map(json.loads, kubectl("logs", "-n", OPERATOR_NAMESPACE, leader).splitlines())
    about = [line for line in lines if (line.get("namespace"), line.get("job")) == (namespace, "watched")]
    assert about
    assert all(line.keys() >= {"time", "level", "logger", "message"} for line in about)
