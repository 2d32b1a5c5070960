"""What holds for any document."""

import functools
import json
import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.importing.documents import FULL, TEMPLATE_SPEC
from trainyard.api.spec import Spec
from trainyard.client.importing import convert, convert_all

JOBS = json.loads(json.dumps(FULL))  # without YAML's shared parts
ONLY_LINKS = {("containers", "name")}  # a container's name ties parts of the document together, and says nothing else


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key), child
        yield from places(child, (*path, key))


def replaced(job, path, value):
    job = json.loads(json.dumps(job))
    functools.reduce(operator.getitem, path[:-1], job)[path[-1]] = value
    return job


def spelt(path):
    steps = (f".{key}" if str(key).isidentifier() else f"[{json.dumps(key)}]" for key in path)
    return "".join(steps).removeprefix(".")


def is_named(path, converted):
    starts = tuple(f"{spelt(path[:length])}: " for length in range(1, len(path) + 1))
    return any(line.startswith(starts) for line in converted.dropped)


def outcome(job):
    """Convert the document, or return None if it is refused. A refusal must be one line."""
    try:
        converted = convert(job)
    except ValueError as error:
        refusal = str(error)
    else:
        (Spec if converted.manifest["kind"] == "TrainingJob" else TEMPLATE_SPEC).model_validate(
            converted.manifest["spec"]
        )
        assert all(len(line.splitlines()) == 1 for line in converted.dropped)
        return converted
    assert len(refusal.splitlines()) == 1
    return None


KEYS = st.sampled_from(sorted({path[-1] for path, _ in places(JOBS) if isinstance(path[-1], str)} | {"$patch", "a\nb"}))
PARTS = st.sampled_from([value for _, value in places(JOBS)])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
VALUES = st.recursive(
    SCALARS | PARTS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2), max_leaves=3
)


@st.composite
def mangled(draw, kind):
    job = JOBS[kind]
    for _ in range(draw(st.integers(1, 2))):
        path, value = draw(st.sampled_from(list(places(job))))
        if isinstance(value, dict) and draw(st.booleans()):
            path = (*path, draw(KEYS))
        job = replaced(job, path, draw(VALUES))
    return job


@pytest.mark.parametrize("kind", JOBS)
@given(data=st.data())
def test_a_mangled_job_is_converted_or_refused_and_never_altered(kind, data):
    job = data.draw(mangled(kind))
    before = json.dumps(job)
    outcome(job)
    assert json.dumps(job) == before


@given(st.just(JOBS["TrainJob"]) | mangled("TrainJob"), mangled("ClusterTrainingRuntime"))
def test_a_job_names_only_a_template_that_comes_before_it(job, runtime):
    templates = []
    for _, result in convert_all([job, runtime]):
        if isinstance(result, ValueError):
            assert len(str(result).splitlines()) == 1
        elif result.manifest["kind"] == "TrainingTemplate":
            templates.append(result.manifest["metadata"]["name"])
        else:
            assert result.manifest["spec"].get("template") in (None, *templates)


@pytest.mark.parametrize("kind", JOBS)
@given(data=st.data())
def test_a_leaf_added_anywhere_is_carried_over_or_named(kind, data):
    mappings = [path for path, value in places(JOBS[kind]) if isinstance(value, dict)]
    path = (*data.draw(st.sampled_from([(), *mappings])), "novelty")
    converted = outcome(replaced(JOBS[kind], path, data.draw(st.sampled_from(["4242", 4242, {"a": [4242]}]))))
    assert not converted or "4242" in json.dumps(converted.manifest) or is_named(path, converted)


@pytest.mark.parametrize("kind", JOBS)
def test_every_leaf_decides_something_or_is_named(kind):
    original = convert(JOBS[kind])
    for path, value in places(JOBS[kind]):
        if isinstance(value, dict | list) or path[-3::2] in ONLY_LINKS:
            continue
        other = not value if isinstance(value, bool) else value + ("1" if isinstance(value, str) else 1)
        converted = outcome(replaced(JOBS[kind], path, other))
        assert not converted or converted.manifest != original.manifest or is_named(path, converted), spelt(path)
