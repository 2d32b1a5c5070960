"""Reading the chart's objects, as `render` gives them."""

from pathlib import Path

from trainyard.settings import Settings

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts" / "trainyard"
MONITORED = tuple(f"monitoring.{part}.enabled=true" for part in ("serviceMonitor", "prometheusRule", "dashboard"))


def named(objects, kind, name):
    (body,) = (body for body in objects[kind] if body["metadata"]["name"] == name)
    return body


def pod_of(objects):
    return objects["Deployment"][0]["spec"]["template"]


def operator(objects):
    return pod_of(objects)["spec"]["containers"][0]


def settings_of(objects):
    """Return the operator's settings, with $$ turned into $ as the kubelet does."""
    (text,) = (variable["value"] for variable in operator(objects)["env"] if variable["name"] == "TRAINYARD_SETTINGS")
    return Settings.model_validate_json(text.replace("$$", "$"))


def selects(selector, body):
    return selector.items() <= body["metadata"]["labels"].items()
