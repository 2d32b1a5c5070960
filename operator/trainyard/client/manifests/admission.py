"""Checking a manifest as the API server would, for a dry run or a local run.

The models' own CEL rules are evaluated, so no rule is stated twice. Rules on single fields are left to the cluster:
they keep credentials and large files out of its database, and a local run stores nothing there.
"""

import functools
import json
import time
import uuid
from collections.abc import Mapping

import celpy
from celpy.adapter import json_to_cel
from pydantic import ValidationError

from trainyard.api import names
from trainyard.api.crd import NAME_RULE
from trainyard.api.job import Job
from trainyard.api.model import Json, Model
from trainyard.api.pod_fields import amount
from trainyard.api.spec import Spec
from trainyard.api.status import Status
from trainyard.api.trainers import Trainer

TOP_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status")


def admit(manifest: Json) -> Job:
    """Return the manifest as a job with a new UID, or raise ValueError with the first problem."""
    if not isinstance(manifest, dict) or (manifest.get("apiVersion"), manifest.get("kind")) != (
        names.API_VERSION,
        names.KIND,
    ):
        raise ValueError(f"a manifest must have apiVersion: {names.API_VERSION} and kind: {names.KIND}")
    if unknown := [field for field in manifest if field not in TOP_FIELDS]:
        raise ValueError(f"{unknown[0]}: unknown field")
    metadata = manifest.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise ValueError("metadata: must be a mapping, such as {name: mnist}")
    name = str(metadata.get("name") or metadata.get("generateName") or "").removesuffix("-")
    if problem := _broken_rule(NAME_RULE, {"metadata": {"name": name.encode(errors="replace").decode()}}):
        raise ValueError(f"metadata.name is {name!r:.80}, but {problem}")
    spec = _parsed(manifest.get("spec"))
    _check_rules("spec", spec)
    _check_quantities(spec)
    return Job(name, metadata.get("namespace") or "default", str(uuid.uuid4()), spec, Status(), created=time.time())


def _parsed(spec: object) -> Spec:
    try:
        return Spec.model_validate(spec, by_name=False)
    except ValidationError as invalid:
        # A misspelt field is also a missing one, and the spelling says more.
        first = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        problem = "unknown field" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
        if (first["loc"], first["type"]) == (("trainer",), "value_error"):
            # The model takes an empty trainer for one of a later release, which is true only in the operator.
            problem = _broken_rule(Trainer.rules, {}) or problem
        raise ValueError(f"{'.'.join(map(str, ('spec', *first['loc'])))}: {problem}") from None


def _check_rules(path: str, value: object) -> None:
    """Raise ValueError if the value, or a model inside it, breaks one of its CEL rules."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            _check_rules(f"{path}.{index}", item)
    elif isinstance(value, Model):
        for name, field in type(value).model_fields.items():
            _check_rules(f"{path}.{field.alias}", getattr(value, name))
        if value.rules and (problem := _broken_rule(value.rules, value.model_dump(exclude_none=True))):
            raise ValueError(f"{path}: {problem}")


def _broken_rule(rules: Mapping[str, str], document: Json) -> str | None:
    """Return the message of the first rule that the document breaks, or None if it keeps them all."""
    stored = json.loads(json.dumps(document), parse_int=_number)
    variables = {"self": json_to_cel(stored)}
    return next((message for rule, message in rules.items() if not _compiled(rule).evaluate(variables)), None)


def _number(digits: str) -> int | float:
    """Read a whole number as the API server does, for which one of more than 64 bits is a double."""
    return int(digits) if abs(int(digits)) < 2**63 else float(digits)


@functools.cache
def _compiled(rule: str) -> celpy.Runner:
    environment = celpy.Environment()
    return environment.program(environment.compile(rule))


def _check_quantities(spec: Spec) -> None:
    for kind, quantities in (spec.resources.to_json() if spec.resources else {}).items():
        for name, quantity in quantities.items():
            try:
                amount(quantity)
            except ValueError as error:
                raise ValueError(f"spec.resources.{kind}.{name}: {error}") from None
