"""Converting a document of any supported kind to a checked manifest."""

import json
from dataclasses import dataclass

from pydantic import ValidationError

from trainyard.api import names
from trainyard.api.model import Json
from trainyard.api.pod_fields import amount
from trainyard.api.spec import Spec
from trainyard.client.importing import metadata, pytorch_job, ray_job, train_job
from trainyard.client.importing.fields import Field, filled
from trainyard.runtimes.scheduling import QUEUE_LABEL
from trainyard.runtimes.sizing import head_size, sized

_READERS = {
    "PyTorchJob": (["kubeflow.org/v1"], pytorch_job.spec_of),
    "TrainJob": (["trainer.kubeflow.org/v1alpha1"], train_job.spec_of),
    "RayJob": (["ray.io/v1", "ray.io/v1alpha1"], ray_job.spec_of),
}
KINDS = frozenset(_READERS)
_LEADING = ("runtime", "nodes", "processesPerNode", "gpusPerNode", "gpuResource", "image")


@dataclass(frozen=True, slots=True)
class Converted:
    manifest: Json
    dropped: list[str]
    """A line for each field that was not carried over as it was: its path, and why or what to do instead."""


def convert(document: Json) -> Converted:
    """Convert another operator's job. Raise ValueError, with one line, if it is malformed or of another kind."""
    try:
        return _convert(Field.of(document))
    except RecursionError:
        raise ValueError("the document is nested too deeply") from None
    except ValueError as error:
        raise ValueError(" ".join(str(error).split())) from None


def _convert(document: Field) -> Converted:
    kind, version = document["kind"].text(), document["apiVersion"].text()
    if kind not in _READERS:
        raise ValueError(f"kind is {kind or 'missing'}: only a PyTorchJob, TrainJob or RayJob can be imported")
    versions, spec_of = _READERS[kind]
    if version not in versions:
        raise ValueError(f"apiVersion is {version or 'missing'}: a {kind} must be {' or '.join(versions)}")
    document["status"].drop("it describes the old job's run")
    about, queue = metadata.of_job(document["metadata"]), document["metadata"]["labels"][QUEUE_LABEL].text()
    spec = filled(spec_of(document["spec"].required()) | {"scheduling": filled({"queue": queue})})
    _check(spec)
    order = [*_LEADING, *(field.alias for field in Spec.model_fields.values())]
    spec = dict(sorted(spec.items(), key=lambda item: order.index(item[0])))
    manifest = {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": about, "spec": spec}
    return Converted(manifest, list(document.left_behind()))


def _check(spec: Json) -> None:
    """Raise ValueError if the converted spec is invalid. Types are strict: the API server does not take "2" for 2."""
    try:
        parsed = Spec.model_validate_json(json.dumps(spec), strict=True, by_alias=True, by_name=False)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        path = ".".join(map(str, ("spec", *first["loc"])))
        raise ValueError(f"it would give a TrainingJob with an invalid {path}: {first['msg']}") from None
    for size in (sized(parsed, {}), head_size(parsed, {})):
        for quantity in (size.shared_memory, *size.resources["requests"].values(), *size.resources["limits"].values()):
            amount(quantity)
