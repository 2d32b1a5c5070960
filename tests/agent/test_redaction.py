"""Which values are hidden."""

import os

import pytest

from trainyard_agent.logs.redaction import Redactor

VALUE = "s3cr3t+/.*value"


@pytest.mark.parametrize(
    "name",
    [
        *["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HF_TOKEN", "WANDB_API_KEY"],
        *["TOKEN", "db_password", "CLIENT_SECRET", "PGPASSWORD"],
    ],
)
def test_a_credential_is_known_by_its_name(name):
    assert Redactor({name: VALUE}).text(f"a {VALUE}, {VALUE}") == "a [redacted], [redacted]"


@pytest.mark.parametrize("name", ["HOME", "TOKENIZERS_PARALLELISM", "MAX_TOKENS", "AWS_WEB_IDENTITY_TOKEN_FILE"])
def test_other_variables_are_shown(name):
    assert Redactor({name: VALUE}).text(VALUE) == VALUE


@pytest.mark.parametrize(
    ("environment", "text", "shown"),
    [
        ({"TRAINYARD_SECRET_NAMES": '["DSN"]', "DSN": VALUE}, VALUE, "[redacted]"),
        ({"TOKEN": "admin", "SECRET": ""}, "admin", "admin"),
        ({"TOKEN": f" {VALUE}\n"}, f"<{VALUE}>", "<[redacted]>"),
        ({"TOKEN": "first-line\nsecond-line"}, "second-line", "[redacted]"),
        ({"TOKEN": VALUE, "SECRET": f"{VALUE}-and-more"}, f"{VALUE}-and-more", "[redacted]"),
        ({"TOKEN": "pässwörd"}, "é pässwörd \ud800", "é [redacted] ?"),
    ],
)
def test_values(environment, text, shown):
    assert Redactor(environment).text(text) == shown


def test_a_secret_that_is_not_utf_8():
    secret = b"\xff\xfesecret\x80"
    assert Redactor({"TOKEN": os.fsdecode(secret)}).data(b"\xff " + secret) == b"\xff [redacted]"


def test_a_text_that_was_cut_inside_a_secret():
    assert Redactor({"TOKEN": "0123456789abcdef"}).text("01234567 is 0123456789a") == "01234567 is [redacted]"


def test_a_key_that_is_part_of_the_checkpoint_uri_does_not_garble_it():
    redactor = Redactor({"AWS_ACCESS_KEY_ID": "research", "TRAINYARD_CHECKPOINT_URI": "s3://research/run"})
    assert redactor.text("s3://research/run/step-1") == "s3://research/run/step-1"


def test_a_rotated_secret_stays_hidden():
    redactor = Redactor({"TOKEN": "old-value"})
    redactor.learn({"TOKEN": "new-value"})
    assert redactor.text("old-value new-value") == "[redacted] [redacted]"
