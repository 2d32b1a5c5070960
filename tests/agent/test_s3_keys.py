import pytest

from trainyard_agent.supervisor.s3_keys import S3Keys


@pytest.mark.parametrize(("variable", "expected"), [("old", {"AWS_ACCESS_KEY_ID": "new"}), ("the job's own", {})])
def test_a_new_attempt_gets_rotated_keys_unless_the_job_overrides_them(tmp_path, monkeypatch, variable, expected):
    monkeypatch.setenv("TRAINYARD_S3_KEYS", str(tmp_path))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", variable)
    (tmp_path / "AWS_ACCESS_KEY_ID").write_text("old")
    keys = S3Keys()
    (tmp_path / "AWS_ACCESS_KEY_ID").write_text("new")
    assert keys.current() == expected
