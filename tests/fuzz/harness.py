"""What the fuzzers share: a cap on memory and time, and ways to damage a valid input."""

import contextlib
import copy
import resource
import signal
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st

MEMORY = 512 * 2**20
CPU_SECONDS = 5
costly = settings(max_examples=25) if settings().derandomize else settings()
"""Gives a test whose inputs each take long a quarter of the seeded inputs. `make fuzz` gives it the full number."""


class OverCap(BaseException):
    """A parser ran out of CPU time. This is no Exception, so that no parser can turn it into an error of its own."""


@contextlib.contextmanager
def capped():
    """Limit the block to MEMORY more bytes and to CPU_SECONDS of CPU time, which a busy machine does not use up."""

    def out_of_time(*_):
        raise OverCap(f"over {CPU_SECONDS} CPU seconds")

    limits, handler = resource.getrlimit(resource.RLIMIT_DATA), signal.signal(signal.SIGPROF, out_of_time)
    held = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (held + MEMORY, limits[1]))
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_DATA, limits)
        signal.signal(signal.SIGPROF, handler)


def outcome(parse, refusal, naming=""):
    """Return the parser's result under the caps, or else its refusal, which must be short and name the input."""
    try:
        with capped():
            return parse()
    except refusal as error:
        refused = cause = error
    while cause := cause.__cause__ or cause.__context__:
        assert not isinstance(cause, MemoryError), "the refusal hides that the cap on memory was reached"
    assert naming in str(refused)
    assert 0 < len(str(refused)) < 2000
    return refused


EDGES = [0, -1, 1, 255, 2**31 - 1, 2**31, 2**32, 2**63 - 1, 2**63, -(2**63), 10**30]
VALUES = st.recursive(
    st.none() | st.booleans() | st.sampled_from(EDGES) | st.floats() | st.text(st.characters(), max_size=12),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=6), inner, max_size=3),
    max_leaves=6,
)
_PIECES = st.binary(max_size=8) | st.sampled_from(
    [b"\xff" * 4, b"\x7f\xff\xff\xff", b"\0" * 8, b"[" * 5000, b"9" * 5000]
)


@st.composite
def damaged_bytes(draw, valid):
    """Draw `valid` with a few stretches overwritten, inserted or cut out. Half of the stretches lie near the start."""
    data = bytearray(valid)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, min(len(data), 64)) | st.integers(0, len(data)))
        piece = draw(_PIECES)
        data[start : start + draw(st.sampled_from([len(piece), len(piece), 0, 16, len(data)]))] = piece
    return bytes(data)


@st.composite
def damaged_document(draw, valid):
    """Draw a copy of a JSON or YAML document, with a few of its values replaced or removed."""
    root = [copy.deepcopy(valid)]
    for _ in range(draw(st.integers(1, 3))):
        parent, key = draw(st.sampled_from(list(_places(root))))
        if parent is not root and draw(st.integers(0, 3)) == 0:
            del parent[key]
        else:
            parent[key] = draw(VALUES)
    return root[0]


def _places(parent):
    for key, child in parent.items() if isinstance(parent, dict) else enumerate(parent):
        yield parent, key
        if isinstance(child, dict | list):
            yield from _places(child)
