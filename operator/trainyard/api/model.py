"""What every API model has in common."""

from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, ValidationError, WithJsonSchema
from pydantic.alias_generators import to_camel

Json = dict[str, Any]
MAX_DEPTH = 32


def _shallow(document: Json) -> Json:
    """Refuse a document that is nested too deeply. No schema can limit that, and the API server takes 10,000 levels."""
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        children = (child for parent in level for child in (parent.values() if isinstance(parent, dict) else parent))
        level = list({id(child): child for child in children if isinstance(child, dict | list)}.values())
    if level:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep, which no pod is")
    return document


Schemaless = Annotated[
    Json, AfterValidator(_shallow), WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
]


class Model(BaseModel):
    """A frozen model with camelCase JSON. The docstring under each field becomes its description in the CRD."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        extra="forbid",
        frozen=True,
        defer_build=True,
    )

    rules: ClassVar[dict[str, str]] = {}
    """CEL expressions that the API server checks on this object, each with the message that it refuses with."""

    def to_json(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)


class Record(Model):
    """A model that the operator writes, and so must be able to change."""

    def but(self, **changes: object) -> Self:
        """Return a copy with these fields changed. hack/mypy_records.py has mypy check their names and types."""
        if unknown := changes.keys() - self.__dict__.keys():
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)}")
        return self.model_copy(update=changes)


def first_problem(root: str, invalid: ValidationError) -> str:
    """Return the first error with its path, such as "spec.nodes: Input should be a valid integer"."""
    first = invalid.errors()[0]
    path = ".".join(str(part)[:128] for part in (root, *first["loc"]))
    return f"{path}: {first['msg'].removeprefix('Value error, ')}"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def epoch(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def _readable_time(text: str) -> str:
    epoch(text)
    return text


Timestamp = Annotated[str, AfterValidator(_readable_time), Field(json_schema_extra={"format": "date-time"})]


def cel(rules: dict[str, str]) -> Json:
    """Return the schema extension that holds CEL expressions and their messages."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in rules.items()]}


NO_CREDENTIALS = {
    "!self.matches('^[A-Za-z0-9]+://[^/]*@') && !self.contains('X-Amz-Signature=')": (
        "must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName, "
        "or set hdfs.user"
    )
}

Location = Annotated[
    str, StringConstraints(min_length=1, max_length=2048), Field(json_schema_extra=cel(NO_CREDENTIALS))
]
"""A path or a URI."""
