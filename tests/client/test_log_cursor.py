from hypothesis import given, settings
from hypothesis import strategies as st

from trainyard.api.model import epoch, timestamp
from trainyard.client.logs.cursor import Cursor

TEXTS = st.lists(st.sampled_from([b"a", b" ", b"\r", b"\xff", b"\x0c"]), max_size=5).map(b"".join)


def entry(seconds, serial, text):
    return f"{timestamp(seconds)[:-1]}.{serial:09}Z ".encode() + text + b"\n"


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 1), TEXTS)), st.lists(st.integers(0, 300)), st.integers(1, 50))
def test_broken_streams_repeat_and_lose_nothing(lines, breaks, chunk):
    """Neighbours may be out of order by up to a second."""
    times = [100 + index // 3 - late for index, (late, _) in enumerate(lines)]
    log = [(time, entry(time, index, lines[index][1])) for index, time in enumerate(times)]
    cursor, read = Cursor(), []
    for end in (*breaks, None):
        data = b"".join(line for time, line in log if not cursor.since or time >= epoch(cursor.since))[:end]
        chunks = (data[at : at + chunk] for at in range(0, len(data), chunk))
        read += [line for _, line in cursor.read(chunks, last=end is None)]
    assert b"".join(read) == b"".join(text + b"\n" for _, text in lines)


def test_it_goes_on_after_rotation_and_drops_the_kubelets_own_words():
    cursor = Cursor()
    list(cursor.read([entry(100, 0, b"old")], last=False))
    chunks = [entry(101, 0, b"new"), b"unable to retrieve container logs"]
    assert [line for _, line in cursor.read(chunks, last=True)] == [b"new\n"]
