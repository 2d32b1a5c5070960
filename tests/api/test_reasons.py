"""api/reasons.py has every reason that any package reports, and no other."""

import ast
import re
from pathlib import Path

import pytest

from trainyard.api.reasons import KNOWN, Category, Reason

ROOT = Path(__file__).parents[2]
SOURCES = {
    path: path.read_text()
    for folder in ("operator", "trainers")
    for path in (ROOT / folder).rglob("*.py")
    if path != ROOT / "operator/trainyard/api/reasons.py"
}
OF_THE_KUBELET = {Reason.FAILED_MOUNT}
NOT_REASONS = {
    *("Communication", "Error", "Signal"),  # kinds of fault
    *("Any", "Matching", "Ray", "Part"),  # values of the spec, and a type
    *("AccessDenied", "Authorization", "Basic", "Bearer", "NoSuchVersion", "Range", "VersionId"),  # HTTP and S3
    *("NoCredentialsError", "PlacementGroupCleanerCallback", "UnicodeDecodeError", "Unterminated"),  # other libraries
    "GradientAccumulationScheduler",  # a callback of Lightning
    *("PeftModel", "PreTrainedModel", "Resumable", "SingleDeviceStrategy", "Trainer"),  # classes of the frameworks
    "SnapshotVoid",  # said only between ranks
}
"""Strings that only look like reasons. Add a new one here, or to api/reasons.py if it is a reason."""


def strings_in_camel_case(source):
    nodes = list(ast.walk(ast.parse(source)))
    keys = {node.slice for node in nodes if isinstance(node, ast.Subscript)}
    texts = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in keys)
    return {text for text in texts if isinstance(text, str) and re.fullmatch("([A-Z][a-z]+)+", text)}


def test_the_packages_that_cannot_import_the_reasons_report_only_those():
    """The modules that speak S3 and HDFS are full of those servers' codes, and take their reasons from errors.py."""
    apart = {path: text for path, text in SOURCES.items() if ROOT / "operator/trainyard" not in path.parents}
    classes = {name for text in apart.values() for name in re.findall(r"(?m)^ *class (\w+)", text)}
    searched = [text for path, text in apart.items() if not re.search(r"storage/(s3|hdfs)", path.as_posix())]
    found = set().union(*map(strings_in_camel_case, searched)) - classes
    assert {"GpuOutOfMemory", "CodeInvalid", "RemoteJobLost", "CheckpointTaken", "NoEvalData"} <= found
    assert found - KNOWN.keys() - NOT_REASONS == set()


def test_every_reason_is_used():
    everything = "\n".join(text for path, text in SOURCES.items() if path.name != "advice.py")
    used = set(re.findall(r'"(\w+)"', everything)) | set(re.findall(r"\bReason\.(\w+)", everything))
    assert {reason for reason in Reason if not used & {reason.value, reason.name}} == OF_THE_KUBELET


def test_a_members_name_follows_from_its_value():
    assert [name for name, reason in Reason.__members__.items() if name.title().replace("_", "") != reason] == []


@pytest.mark.parametrize("category", Category)
def test_each_reason_is_documented_and_each_trouble_has_a_remedy(category):
    page = (ROOT / "docs/status.md").read_text()
    for reason in (reason for reason in Reason if reason.category == category):
        assert f"| `{reason}` | {reason.meaning} |" in page
        assert bool(reason.remedy.format(job="a")) == (category != Category.NORMAL), reason
