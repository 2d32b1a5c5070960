"""Any text as a location. Nothing here does I/O."""

from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import outcome
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate

STARTS = {
    "/": "/",
    "file://": "/",
    "s3://": "s3://",
    "s3a://runs/": "s3://runs",
    "hdfs://": "hdfs://",
    "https://": ("https://", "s3://"),
    "https://host.example/": "https://host.example/",
    "https://s3.amazonaws.com/": ("s3://", "https://s3.amazonaws.com/"),
    "": ("/", "s3://", "hdfs://", "http://", "https://"),
}
PIECES = [*"/:@?#%[]~. é例", "://", "..", "%00", "%ff", ":80", "[::1]", "host", "s3.amazonaws.com", "a" * 5000]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(st.characters(), max_size=4), max_size=6).map("".join)


@given(st.sampled_from(list(STARTS)), TEXTS)
@example("", "a" * 5000 + "://")
@example("https://", "例")
@example("https://host.example/", "/")
def test_any_text_is_located_or_explained(start, text):
    found = outcome(lambda: locate(start + text), JobError)
    if isinstance(found, JobError):
        assert found.reason == "InvalidParameters"
        return
    assert found.uri.startswith(STARTS[start])
    assert (found / "child").uri.removesuffix("/child").rstrip("/") == found.uri.rstrip("/")
    assert found.uri.isascii() or not found.uri.startswith("http")


@given(st.sampled_from(["https://{}?key=hush", "s3://id:hush@{}", "hdfs://me:hush@{}", "https://me:hush@{}"]), TEXTS)
def test_no_credential_is_shown(form, text):
    found = outcome(lambda: locate(form.format(text)), JobError)
    assert "hush" not in f"{found} {found!r}"
