"""Refusing a converted spec that the API server or the operator would refuse."""

import functools
import json
from typing import TypeVar

from pydantic import ValidationError

from trainyard.api import names, template, templating
from trainyard.api.model import Json, Model
from trainyard.api.pod_fields import amount
from trainyard.api.spec import Spec
from trainyard.client.importing.training_runtime import Runtime
from trainyard.runtimes.sizing import group_spec, head_size, sized

Parsed = TypeVar("Parsed", bound=Model)
_template_model = functools.cache(template.spec_model)


def check_job(spec: Json, runtime: Runtime | None) -> None:
    """Raise ValueError if a job's spec is invalid, or cannot run with the template that its runtime became."""
    parsed = _parsed(Spec, names.KIND, spec)
    _check_sizes(parsed)
    if runtime:
        namespace = runtime.namespace or runtime.kind
        pinned = template.PinnedTemplate(name=runtime.template, namespace=namespace, generation=1, spec=runtime.spec)
        if problem := templating.why_incompatible(parsed, pinned, _check_sizes):
            raise ValueError(problem)


def check_template(spec: Json) -> None:
    """Raise ValueError if a template's spec is invalid."""
    _parsed(_template_model(), names.TEMPLATE_KIND, spec)
    _check_sizes(Spec.model_validate(spec))
    if (size := len(json.dumps(spec))) > template.MAX_BYTES:
        raise ValueError(f"it would give a template of {size:,} bytes, and a template may have {template.MAX_BYTES:,}")


def _parsed(model: type[Parsed], kind: str, spec: Json) -> Parsed:
    """Parse a spec with strict types: the API server does not take "2" for 2."""
    try:
        return model.model_validate_json(json.dumps(spec), strict=True, by_alias=True, by_name=False)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        path = ".".join(map(str, ("spec", *first["loc"])))
        raise ValueError(f"it would give a {kind} with an invalid {path}: {first['msg']}") from None


def _check_sizes(spec: Spec) -> None:
    for size in (sized(spec, {}), head_size(spec, {}), *(sized(group_spec(spec, group), {}) for group in spec.groups)):
        for quantity in (size.shared_memory, *size.resources["requests"].values(), *size.resources["limits"].values()):
            amount(quantity)
