"""Sorts the docs' blocks of YAML by what they describe."""

import yaml

from tests.docs.pages import ROOT, blocks
from tests.e2e.job import manifest
from trainyard.api.spec import Spec

VALUES = yaml.safe_load((ROOT / "charts/trainyard/values.yaml").read_text())
FIELDS = {field.alias for field in Spec.model_fields.values()}
PROGRAMS = {"trainer", "script", "module", "command"}


def kind_of(block):
    """Return the block's kind, or None if no test can check it. A name such as s3 is a job's and the chart's."""
    match document := yaml.safe_load(block.text):
        case {"kind": "TrainingJob"}:
            return "job"
        case {"data": {"resource.customizations.health.trainyard.dev_TrainingJob": _}}:
            return "health check"
        case {"spec": {"healthCheckExprs": _}}:
            return "health check"
        case dict() if document.keys() <= FIELDS and block.page.stem != "install":
            return "fields"
        case dict() if document.keys() <= VALUES.keys():
            return "values"
    return None


def of_kind(*kinds):
    return [block for block in blocks("yaml") if kind_of(block) in kinds]


def as_job(block):
    """Return the block as a whole job, completing a block that holds only some fields."""
    document = yaml.safe_load(block.text)
    if kind_of(block) == "job":
        return document
    program = {} if document.keys() & PROGRAMS else {"script": "train.py"}
    runtime = {"runtime": "Ray"} if "ray" in document else {}
    return manifest("job", program | runtime | document)
