"""What the API server asks of a job's status."""

import json

from jsonschema import Draft4Validator

from trainyard.api import crd
from trainyard.api.status import Status

SCHEMA = Draft4Validator(crd.schema_of(Status, defaults=False))
MAX_BYTES = 512 * 1024  # a third of what etcd takes


def leaves(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return [leaf for child in value for leaf in leaves(child)] if isinstance(value, list) else [value]


def fits_int64(document):
    return all(-(2**63) <= leaf < 2**63 for leaf in leaves(document) if isinstance(leaf, int))


def assert_storable(status):
    body = status.to_json()
    SCHEMA.validate(body)
    stored = json.dumps(body, allow_nan=False, ensure_ascii=False).encode()
    assert len(stored) < MAX_BYTES
    assert fits_int64(body)
    assert Status.model_validate_json(stored) == status
