"""Converting names, labels and annotations."""

import re

from trainyard.api import names
from trainyard.api.model import Json
from trainyard.client.importing.fields import Field, filled
from trainyard.runtimes.pod import LEAVE_ALONE, NO_INJECTION
from trainyard.runtimes.scheduling import QUEUE_LABEL

MAX_TEMPLATE_NAME = 253
NO_GANG = "it would admit the pods one by one: set scheduling.queue, scheduling.gang or scheduling.priorityClassName"
_QUEUES = re.compile(r"(.*\.)?(kueue\.x-k8s\.io|volcano\.sh|scheduling\.(x-)?k8s\.io|kai\.scheduler|yunikorn\..*)/")
_OPERATORS = re.compile(r"(.*\.)?(kubeflow\.org|ray\.io)/|kubectl\.kubernetes\.io/last-applied-configuration")


def of_job(metadata: Field) -> Json:
    return _of_object(metadata, _name(metadata))


def of_template(metadata: Field, namespaced: bool) -> Json:
    """Return a template's metadata. Its name stays as it is, since it is part of no host name."""
    name = metadata["name"].required().text() or ""
    if len(name) > MAX_TEMPLATE_NAME or not re.fullmatch(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?", name):
        raise ValueError(f"{metadata['name'].path} must be lower-case letters, digits, '-' and '.', such as torch-2.9")
    about = _of_object(metadata, name)
    if not namespaced:
        metadata["namespace"].drop("it has no effect on an object of the whole cluster")
        about.pop("namespace", None)
    return about


def of_pod(metadata: Field) -> Json:
    return _labels_and_annotations(metadata, NO_INJECTION | LEAVE_ALONE)


def _of_object(metadata: Field, name: str) -> Json:
    for key, field in metadata.entries().items():
        if key not in ("name", "generateName", "namespace", "labels", "annotations"):
            field.drop("it belongs to the old object")
    identity = {"name": name, "namespace": metadata["namespace"].text()}
    return filled(identity | _labels_and_annotations(metadata, {}, carried=QUEUE_LABEL))


def _name(metadata: Field) -> str:
    field = metadata["generateName"] if metadata["generateName"] and not metadata["name"] else metadata["name"]
    given = field.required().text() or ""
    name = re.sub(r"[^a-z0-9]", "-", given.lower())
    name = (name if name[:1].isalpha() else f"job-{name}")[: names.MAX_JOB_NAME].rstrip("-")
    if name != given:
        field.remark(f"the job is named {name}: it needs one short name that can be part of a host name")
    return name


def _labels_and_annotations(metadata: Field, defaults: dict[str, str], carried: str = "") -> Json:
    kept: Json = {"labels": {}, "annotations": {}}
    for kind, entries in kept.items():
        for key, field in metadata[kind].entries().items():
            if (kind, key) == ("labels", carried):
                continue
            if _QUEUES.match(key):
                field.drop(NO_GANG)
            elif _OPERATORS.match(key):
                field.drop("it is meant for the old job's operator or tools")
            elif field.text() != defaults.get(key):
                entries[key] = field.value
    return filled(kept)
