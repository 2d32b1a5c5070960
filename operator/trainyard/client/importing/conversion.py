"""Converting documents of any supported kind to checked manifests."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from trainyard.api import names
from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.client.importing import checks, metadata, pytorch_job, ray_job, train_job, training_runtime
from trainyard.client.importing.fields import Field, filled
from trainyard.client.importing.training_runtime import CLUSTER_KIND, NAMESPACED_KIND, Runtime
from trainyard.runtimes.scheduling import QUEUE_LABEL

_TRAINER = [f"{training_runtime.API_GROUP}/v1alpha1"]
_VERSIONS = {
    "PyTorchJob": ["kubeflow.org/v1"],
    "TrainJob": _TRAINER,
    "RayJob": ["ray.io/v1", "ray.io/v1alpha1"],
    NAMESPACED_KIND: _TRAINER,
    CLUSTER_KIND: _TRAINER,
}
KINDS = frozenset(_VERSIONS)
_RUNTIME_KINDS = (NAMESPACED_KIND, CLUSTER_KIND)
_LEADING = ("template", "runtime", "nodes", "processesPerNode", "gpusPerNode", "gpuResource", "image")
_SHARING = (
    "the template has no namespace: create it in the operator's namespace to share it with every namespace, "
    "or else in that of the jobs that name it"
)


@dataclass(frozen=True, slots=True)
class Converted:
    manifest: Json
    dropped: list[str]
    """A line for each field that was not carried over as it was: its path, and why or what to do instead."""
    notes: list[str] = field(default_factory=list)
    """What the user must know to apply the manifest."""


def convert(document: Json) -> Converted:
    """Convert one job or runtime by itself. Raise ValueError, with one line, if it is malformed or of another kind."""
    [(_, result)] = convert_all([document])
    if isinstance(result, ValueError):
        raise result
    return result


def convert_all(documents: Sequence[Json]) -> list[tuple[Json, Converted | ValueError]]:
    """Return each document with its result or its refusal. A TrainJob names the template that its runtime becomes.

    The runtimes come first, so that applying the results in order creates a template before its jobs.
    """
    results: list[tuple[Json, Converted | ValueError]] = []
    runtimes: list[Runtime] = []
    for document in sorted(documents, key=_turn):
        try:
            with _refusing_in_one_line():
                root = _opened(document)
                if root["kind"].value in _RUNTIME_KINDS:
                    result, runtime = _template(root, runtimes)
                    runtimes.append(runtime)
                else:
                    result = _job(root, runtimes)
            results.append((document, result))
        except ValueError as refusal:
            results.append((document, refusal))
    return results


def _turn(document: object) -> int:
    """Return a document's place in the order of conversion: namespaced runtimes, cluster runtimes, then jobs."""
    kind = document.get("kind") if isinstance(document, dict) else None
    return _RUNTIME_KINDS.index(kind) if kind in _RUNTIME_KINDS else len(_RUNTIME_KINDS)


@contextlib.contextmanager
def _refusing_in_one_line() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise ValueError("the document is nested too deeply") from None
    except ValueError as error:
        raise ValueError(" ".join(str(error).split())) from None


def _opened(document: Json) -> Field:
    root = Field.of(document)
    kind, version = root["kind"].text(), root["apiVersion"].text()
    if kind not in _VERSIONS:
        *others, last = _VERSIONS
        raise ValueError(f"kind is {kind or 'missing'}: only a {', '.join(others)} or {last} can be imported")
    if version not in _VERSIONS[kind]:
        raise ValueError(f"apiVersion is {version or 'missing'}: a {kind} must be {' or '.join(_VERSIONS[kind])}")
    root["status"].drop("it describes the old job's run")
    return root


def _job(document: Field, runtimes: list[Runtime]) -> Converted:
    about, queue = metadata.of_job(document["metadata"]), document["metadata"]["labels"][QUEUE_LABEL].text()
    job, runtime = document["spec"].required(), None
    match document["kind"].value:
        case "TrainJob":
            runtime = training_runtime.referred_to(job["runtimeRef"], about.get("namespace"), runtimes)
            spec = train_job.spec_of(job, runtime)
        case "RayJob":
            spec = ray_job.spec_of(job, queued=bool(queue))
        case _:
            spec = pytorch_job.spec_of(job)
    spec = filled(spec | {"scheduling": filled({"queue": queue})})
    checks.check_job(spec, runtime)
    manifest = {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": about, "spec": _ordered(spec)}
    return Converted(manifest, list(document.left_behind()))


def _template(document: Field, earlier: list[Runtime]) -> tuple[Converted, Runtime]:
    runtime = training_runtime.read(document, earlier)
    checks.check_template(runtime.spec)
    manifest = {
        "apiVersion": names.API_VERSION,
        "kind": names.TEMPLATE_KIND,
        "metadata": runtime.metadata,
        "description": f"Imported from the Kubeflow Trainer {runtime.kind} {runtime.name}.",
        "spec": _ordered(runtime.spec),
    }
    return Converted(manifest, list(document.left_behind()), [_SHARING] * (runtime.kind == CLUSTER_KIND)), runtime


def _ordered(spec: Json) -> Json:
    order = [*_LEADING, *(each.alias for each in Spec.model_fields.values())]
    return dict(sorted(spec.items(), key=lambda item: order.index(item[0])))
