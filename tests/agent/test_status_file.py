"""The file through which a process speaks to the agent."""

import pytest

from trainyard_agent.in_rank import status_file


def written(path, *versions):
    with open(path, "wb") as file:
        for status in versions:
            status_file.write(file.fileno(), status)
    return path.read_bytes()


def test_a_short_status_replaces_a_long_one(tmp_path):
    status = {"text": "two\nlines é \ud800"}
    written(tmp_path / "status", {"text": "x" * 1000}, status)
    assert status_file.read(tmp_path / "status") == status


def test_a_half_written_status_is_never_a_mix(tmp_path):
    path, old, new = tmp_path / "status", {"step": 19, "loss": 0.25}, {"step": 20, "loss": 0.75}
    before, after = written(path, old), written(path, new)
    for cut in range(len(after)):
        path.write_bytes(after[:cut] + before[cut:])
        assert status_file.read(path) in (old, new, None)


@pytest.mark.parametrize("content", [b"", b"\n", b"00000000 ", b"\xff\xfe {}", b"00000000 {}\n"])
def test_anything_else_is_no_status(tmp_path, content):
    (tmp_path / "status").write_bytes(content)
    assert status_file.read(tmp_path / "status") is None


def test_a_missing_file_or_a_list_is_no_status(tmp_path):
    assert status_file.read(tmp_path / "status") is None
    written(tmp_path / "status", [1])
    assert status_file.read(tmp_path / "status") is None
