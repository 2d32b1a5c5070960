"""A TrainingTemplate: the fields of a job that an admin writes once, since they say where and on what it runs."""

from typing import Any

from pydantic import create_model

from trainyard.api.model import Json, Model, Record, Schemaless
from trainyard.api.spec import Spec

FIELDS = (
    "image",
    "use_image_user",
    "use_image_entrypoint",
    "pip",
    "processes_per_node",
    "gpus_per_node",
    "gpu_resource",
    "resources",
    "shared_memory",
    "env",
    "env_from",
    "volumes",
    "node_selector",
    "tolerations",
    "scheduling",
    "s3",
    "hdfs",
    "hugging_face",
    "store",
    "pod_template",
)
MAX_BYTES = 64 * 1024
"""A job's status holds its template's spec, and goes to the agents in an order of at most 256 KiB."""
MAX_DESCRIPTION = 1024


def spec_model() -> type[Model]:
    """Return the model of a template's spec, whose fields are the job's own."""
    fields: dict[str, Any] = {name: (Spec.model_fields[name].annotation, Spec.model_fields[name]) for name in FIELDS}
    about = "What a job that names this template gets where it says nothing itself."
    return create_model("TemplateSpec", __base__=Model, __doc__=about, **fields)


class PinnedTemplate(Record):
    """The job's template as it was when the job first started, or when it was last resumed after an edit."""

    name: str
    """The template's name."""
    namespace: str
    """The namespace in which it was found."""
    generation: int
    """The template's generation at that time."""
    spec: Schemaless
    """The template's spec at that time."""
    job_digest: str = ""
    """A digest of the job's own spec at that time, which shows whether the job has been edited since."""

    @classmethod
    def of(cls, body: Json) -> "PinnedTemplate":
        """Return the record of a TrainingTemplate. Its spec is checked only when it is merged with a job's."""
        metadata = body["metadata"]
        identity = {name: metadata[name] for name in ("name", "namespace", "generation")}
        return cls.model_construct(**identity, spec=body.get("spec") or {})

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.name}"
