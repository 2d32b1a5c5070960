"""Text as it appears in a status and on a terminal."""

import re

_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Return the text without the characters that a terminal would act on, or that UTF-8 cannot hold."""
    return _CONTROLS.sub("", text)


def as_reason(text: str) -> str:
    """Return the text as one word that is valid as the reason of an Event or a condition."""
    return re.sub("[^A-Za-z0-9]", "", text)[:63] or "Error"


def duration(seconds: float) -> str:
    """Return the time in its two largest units, as kubectl shows ages."""
    whole = int(seconds)
    parts = [(whole // 86400, "d"), (whole // 3600 % 24, "h"), (whole // 60 % 60, "m"), (whole % 60, "s")]
    first = next((index for index, (count, _) in enumerate(parts) if count), 3)
    return "".join(f"{count}{unit}" for count, unit in parts[first : first + 2] if count) or "0s"
