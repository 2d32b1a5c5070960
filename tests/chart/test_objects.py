"""Labels, names, selectors, monitoring and the CRD."""

import json

import pytest
import yaml

from tests.chart.objects import CHART, MONITORED, ROOT, named, pod_of, selects

STANDARD = ["name", "instance", "version", "component", "part-of", "managed-by"]


def test_every_object_has_the_standard_labels(render):
    objects = [body for bodies in render(*MONITORED, hooks=True).values() for body in bodies]
    for body in [*objects, pod_of(render())]:
        assert {f"app.kubernetes.io/{name}" for name in STANDARD} <= body["metadata"]["labels"].keys(), body


def test_selectors_find_the_operator_and_survive_an_upgrade(render):
    objects = render("podLabels.team=ml", r"podLabels.app\.kubernetes\.io/name=mine", hooks=True)
    selectors = [objects[kind][0]["spec"]["selector"]["matchLabels"] for kind in ("Deployment", "PodDisruptionBudget")]
    assert selects({"team": "ml"}, pod_of(objects))
    for selector in (*selectors, named(objects, "Service", "trainyard-metrics")["spec"]["selector"]):
        assert selector == {"app.kubernetes.io/name": "trainyard", "app.kubernetes.io/instance": "trainyard"}
        assert selects(selector, pod_of(objects))
        assert not selects(selector, objects["Pod"][0])


def test_a_namespace_of_digits_stays_text(render):
    objects = render(namespace="2026")
    metadata = objects["Deployment"][0]["metadata"]
    assert metadata["namespace"] == objects["ClusterRoleBinding"][0]["subjects"][0]["namespace"] == "2026"


@pytest.mark.parametrize("plural", ["trainingjobs", "trainingtemplates"])
def test_each_crd_is_the_plain_one_and_outlives_the_release(render, plural):
    crd = named(render(), "CustomResourceDefinition", f"{plural}.trainyard.dev")
    plain = yaml.safe_load((ROOT / "crds" / f"{plural}.yaml").read_text())
    assert (crd["metadata"]["name"], crd["spec"]) == (plain["metadata"]["name"], plain["spec"])
    assert crd["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"


def test_the_crd_can_be_left_out(render):
    assert render().keys() - render("crds.enabled=false").keys() == {"CustomResourceDefinition"}


def test_the_channel_leads_to_the_leader_alone_even_when_it_is_not_ready(render):
    channel = named(render(), "Service", "trainyard")["spec"]
    replicas = render()["Deployment"][0]["spec"]["selector"]["matchLabels"]
    assert channel["selector"] == replicas | {"trainyard.dev/leader": "true"}
    assert channel["publishNotReadyAddresses"]


def test_a_drain_can_take_a_single_replica(render):
    (budget,) = render("replicas=1")["PodDisruptionBudget"]
    assert (budget["spec"]["maxUnavailable"], budget["spec"].get("minAvailable")) == (1, None)
    assert "PodDisruptionBudget" not in render("podDisruptionBudget.enabled=false")


def test_the_longest_release_name_gives_valid_and_distinct_services(render):
    names = {service["metadata"]["name"] for service in render(release="r" * 53)["Service"]}
    assert len(names) == 2
    assert max(map(len, names)) <= 63


def test_releases_of_one_name_share_nothing_but_the_crd(render):
    def identities(namespace):
        objects = render(*MONITORED, namespace=namespace, hooks=True)
        metadata = [(kind, body["metadata"]) for kind, bodies in objects.items() for body in bodies]
        return {(kind, entry.get("namespace"), entry["name"]) for kind, entry in metadata}

    assert {kind for kind, *_ in identities("a") & identities("b")} == {"CustomResourceDefinition"}


def test_monitoring_is_off_until_asked_for(render):
    assert render(*MONITORED).keys() - render().keys() == {"ServiceMonitor", "PrometheusRule", "ConfigMap"}


def test_the_service_monitor_finds_the_metrics_and_keeps_the_jobs_namespaces(render):
    objects = render(*MONITORED, "monitoring.serviceMonitor.labels.release=prometheus")
    (monitor,) = objects["ServiceMonitor"]
    (endpoint,) = monitor["spec"]["endpoints"]
    services = [body for body in objects["Service"] if selects(monitor["spec"]["selector"]["matchLabels"], body)]
    ports = [port for service in services for port in service["spec"]["ports"] if port["name"] == endpoint["port"]]
    assert [port["targetPort"] for port in ports] == ["health"]
    assert endpoint["honorLabels"]
    assert selects({"release": "prometheus"}, monitor)


@pytest.mark.parametrize(("asked", "namespace"), [("", "operators"), ("grafana", "grafana")])
def test_the_dashboard_reaches_grafanas_sidecar_unchanged(render, asked, namespace):
    (config_map,) = render(*MONITORED, f"monitoring.dashboard.namespace={asked}")["ConfigMap"]
    assert config_map["metadata"]["namespace"] == namespace
    assert selects({"grafana_dashboard": "1"}, config_map)
    assert json.loads(config_map["data"]["trainyard.json"]) == json.loads((CHART / "files/dashboard.json").read_text())
