"""Checking and naming a job's manifest before it is submitted."""

import copy
import re
import secrets
from typing import Any

from pydantic import ValidationError

from trainyard.api import names
from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.client.errors import TrainyardError

SERVERS_METADATA = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "generateName")
SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


def job_manifest(job: Spec | Json, name: str | None = None) -> Json:
    """Return a checked copy of a job's manifest that has a name, and none of the fields that the API server adds."""
    if isinstance(job, Spec):
        job = {"apiVersion": names.API_VERSION, "kind": names.KIND, "spec": job.as_written()}
    if (job.get("apiVersion"), job.get("kind")) != (names.API_VERSION, names.KIND):
        raise TrainyardError(f"a job's manifest needs apiVersion: {names.API_VERSION} and kind: {names.KIND}")
    given = job.get("metadata") or {}
    if not isinstance(given, dict) or not all(isinstance(given.get(key, ""), str) for key in ("name", "namespace")):
        raise TrainyardError("metadata must hold a name and may hold a namespace, both as text")
    spec = _without_nulls(job.get("spec"))
    check(spec)
    name = name or given.get("name") or fresh_name(str(given.get("generateName") or "job"))
    metadata = {"name": name} | {key: value for key, value in given.items() if key not in ("name", *SERVERS_METADATA)}
    others = {key: value for key, value in job.items() if key != "status"}
    return copy.deepcopy(
        {"apiVersion": None, "kind": None, "metadata": None} | others | {"metadata": metadata, "spec": spec}
    )


def _without_nulls(spec: Any) -> Any:
    """Drop null fields, as the API server does. A pod template keeps them, since null deletes a field there."""
    if not isinstance(spec, dict):
        return spec
    kept = {key: value for key, value in spec.items() if value is not None}
    return {key: value if key == "podTemplate" else _without_nulls(value) for key, value in kept.items()}


def check(spec: object, strict: bool = False) -> None:
    """Raise TrainyardError for an invalid spec. Only `strict` refuses unknown fields: the cluster may know them."""
    try:
        Spec.model_validate(spec, extra="forbid" if strict else "ignore", by_name=False)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        path = ".".join(str(part) for part in ("spec", *first["loc"]))
        problems = {
            "extra_forbidden": "there is no such field",
            "model_type": "it must be a mapping of fields",
            "string_type": f"{first['input']!r:.40} must be text: put it in quotes",
        }
        problem = problems.get(first["type"]) or first["msg"].removeprefix("Value error, ")
        raise TrainyardError(f"{path}: {problem}") from None
    _check_quotes(spec)


def _check_quotes(spec: object) -> None:
    """Refuse numbers and truth values in quotes. pydantic takes "2" for a number, and the API server does not."""
    try:
        Spec.model_validate(spec, extra="ignore", strict=True)
    except ValidationError as invalid:
        for error in invalid.errors():
            if error["type"] in ("int_type", "float_type", "bool_type") and isinstance(error["input"], str):
                path = ".".join(str(part) for part in ("spec", *error["loc"]))
                raise TrainyardError(f"{path}: write {error['input']} without quotes") from None


def fresh_name(stem: str) -> str:
    """Return a valid job name that begins with the stem and has a random end."""
    words = re.sub("^[^a-z]+", "", re.sub("[^a-z0-9]+", "-", stem.lower()))[: names.MAX_JOB_NAME - 6].strip("-")
    return f"{words or 'job'}-{''.join(secrets.choice(SUFFIX_LETTERS) for _ in range(5))}"
