"""Tells whether a job's spec is still the one that its pods were built from.

A stored digest is compared under its own version, so that an upgrade never looks like an edit. The API server writes
defaults into a job when it is stored, and version 2 covers those values, so a later release may change a default. A new
field must have no default in the schema, or come with a new version: the API server would add it to stored jobs too.
"""

import functools
import json
from importlib import resources

from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.runtimes.naming import digest


def spec_digest(spec: Spec, version: int = 2) -> str:
    """Return a digest of the spec without the fields that may always be edited, and without the runtime."""
    # The runtime may be named or left out, but it cannot change.
    left_out = Spec.editable | {"runtime": True} | ({"nodes": True} if spec.elastic else {})
    fields = spec.model_dump(mode="json", exclude=left_out, exclude_none=True)
    if version == 1:
        fields = {name: value for name, value in _without(fields, _defaults_of_version_1()).items() if value != {}}
    return ("" if version == 1 else f"{version}:") + digest(json.dumps(fields, sort_keys=True))


def is_unchanged(spec: Spec, stored: str) -> bool:
    return stored == spec_digest(spec, 2 if ":" in stored else 1)


def _without(fields: Json, defaults: Json) -> Json:
    return {
        name: _without(value, defaults[name]) if isinstance(defaults.get(name), dict) else value
        for name, value in fields.items()
        if isinstance(defaults.get(name), dict) or value != defaults.get(name)
    }


@functools.cache
def _defaults_of_version_1() -> Json:
    """Return the defaults that version 1 left out of its digest. Their file must never change."""
    defaults: Json = json.loads(resources.files(__package__).joinpath("digest_1_defaults.json").read_text())
    return defaults
