import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.harness import capped
from trainyard.client import Spec, TrainyardError
from trainyard.client.manifests import yaml_text
from trainyard.client.manifests.checking import check, fresh_name, job_manifest
from trainyard.client.manifests.reading import parse

TEXT = "kind: A\nspec:\n  rate: 1e-3\n  day: 2030-01-01\n  at: 1:30\n  code: |\n    é😀\n    b\n"
READ = {"kind": "A", "spec": {"rate": 0.001, "day": "2030-01-01", "at": "1:30", "code": "é😀\nb\n"}}
ALIASES = "kind: A\na0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    "data",
    [
        *(TEXT.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
        *(TEXT.replace("\n", end).encode() for end in ("\r\n", "\r", "\r\r\n")),
        f"---\n# nothing\n---\n\ufeff{TEXT}...\n---\n".encode(),
        json.dumps(READ, indent="\t").encode(),
        json.dumps({"kind": "List", "items": [READ]}).encode("utf-16"),
    ],
)
def test_forms_read_the_same(data):
    assert parse(data) == [READ]


def test_several_documents_and_merges():
    assert parse(f"{TEXT}---\n{TEXT}".encode()) == parse(json.dumps(READ).encode() * 2) == [READ, READ]
    assert parse(b"{kind: A, a: &a {x: 1, z: 1}, b: {x: 2, <<: *a}}")[0]["b"] == {"x": 2, "z": 1}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "no manifest"),
        ("print(1)", "has no kind"),
        ("kind: A\nkind: B", "line 2: the key kind is given twice"),
        ('{"kind": "A", "kind": "B"}', "given twice"),
        ("kind: A\nb:\n\tc: 1", "line 3: .* not tabs"),
        ("kind: A\nb: {{ x }}", "template"),
        ("kind: A\nb: .nan", "not a finite number"),
        ("kind: A\nb: !Ref x", "tag !Ref"),
        ("kind: A\nb: é", "line 2: it is not UTF-8"),
        ("kind: A\nb: &b [*b]", "nested"),
        pytest.param("a: " + "[" * 100, "nested", id="deep-yaml"),
        pytest.param("[" * 5000, "nested", id="deep-json"),
        pytest.param(ALIASES, "aliases", id="aliases"),
        ('kind: "\\UFFFFFFFF"', "names no character"),
        ('{"kind": "A", "b": 1e999}', "too large"),
        pytest.param("kind: A\nb: 0x" + "f" * 4000, "not a finite number", id="long-number"),
        pytest.param("{}" * 2**18, "has no kind", id="many-documents"),
    ],
)
def test_refusals(text, said):
    with pytest.raises(ValueError, match=said), capped():
        parse(text.encode("latin-1"))


def aliased(values):
    """The mapping, its kind and b are three values, and the 999 of a are there 200 times."""
    return f"kind: A\na: &a [{'x,' * 998}]\nb: [{'*a,' * 199}{'x,' * (values - 3 - 200 * 999)}]"


def lengthy(characters):
    return f"kind: A\na: &a {'x' * 2**14}\nb: [{'*a,' * 1022}{'x' * (characters - 7 - 1023 * 2**14)}]"


@pytest.mark.parametrize(
    ("text", "limit", "said"),
    [
        (lambda size: '{"kind": "A"}'.ljust(size), 2 * 2**20, "larger than 2 MiB"),
        (lambda depth: f"kind: A\nb: {'[' * depth}{']' * depth}", 64, "more than 64 deep"),
        (lambda depth: f'{{"kind": "A", "b": {"[" * depth}{"]" * depth}}}', 64, "more than 64 deep"),
        (aliased, 200_000, "200,000 values"),
        (lengthy, 16 * 2**20, "16 MiB"),
    ],
)
def test_limits(text, limit, said):
    assert parse(text(limit).encode())[0]["kind"] == "A"
    with pytest.raises(ValueError, match=said):
        parse(text(limit + 1).encode())


def test_a_long_run_of_digits_takes_no_longer_than_other_text():
    with capped():
        assert parse(b"kind: " + b"9" * 10**5 + b"x") == [{"kind": "9" * 10**5 + "x"}]


@given(st.text() | st.text("0123456789.e-+:yn \n"))
def test_printed_text_reads_back(text):
    assert parse(yaml_text.dump([{"kind": "A", "text": text}]).encode()) == [{"kind": "A", "text": text}]


def test_a_job_from_the_cluster_can_be_submitted_again():
    made = job_manifest(Spec(script="a.py"), "job")
    assert made["spec"] == {"script": "a.py"}
    assert job_manifest(made | {"metadata": {"name": "job", "uid": "u", "resourceVersion": "1"}, "status": {}}) == made


@pytest.mark.parametrize(("stem", "start"), [("01_Train GPT", "train-gpt"), ("学習", "job"), ("a" * 99, "a" * 44)])
def test_names(stem, start):
    assert fresh_name(stem)[:-6] == start


def test_numbers_and_text_are_told_apart_as_by_the_api_server():
    check({"nodes": 2.0, "sharedMemory": "2", "runtime": "Ray", "ray": {"cluster": "Pods"}})
    with pytest.raises(TrainyardError, match=r"spec\.restart\.maxFailures: write 2 without quotes"):
        check({"restart": {"maxFailures": "2"}})
    with pytest.raises(TrainyardError, match=r"spec\.args\.0: 2 must be text"):
        check({"args": [2]})
