"""Keeps credentials out of the log and the job's status."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping

SECRET_NAME = re.compile(r"((^|_)(TOKEN|SECRET|API_?KEY|ACCESS_KEY(_ID)?|SECRET_KEY)|PASSW(OR)?D)$", re.IGNORECASE)
MIN_LENGTH = 8  # hiding "true" or "admin" wherever it stands would garble the log
MASK = b"[redacted]"


def unmask(uri: str, environment: Mapping[str, str]) -> str:
    return re.sub(r"\[redacted:([^\]]+)\]", lambda match: environment.get(match[1], match[0]), uri)


class Redactor:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._secrets: list[bytes] = []
        self._names: dict[str, str] = {}
        # A bucket may be named like its user, and the spec shows that name anyway.
        self._public = os.fsencode(environment.get("TRAINYARD_CHECKPOINT_URI", ""))
        self.learn(environment)

    def learn(self, environment: Mapping[str, str]) -> None:
        named = json.loads(environment.get("TRAINYARD_SECRET_NAMES", "[]"))
        values = {value: name for name, value in environment.items() if name in named or SECRET_NAME.search(name)}
        self._names.update(values)
        lines = {line.strip() for value in values for line in os.fsencode(value).splitlines()}  # output comes in lines
        secrets = {line for line in lines if len(line) >= MIN_LENGTH and line not in self._public}
        self._secrets = sorted(secrets.union(self._secrets), key=len, reverse=True)

    @property
    def longest(self) -> int:
        return len(self._secrets[0]) if self._secrets else 0

    def data(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, MASK)
        return data

    def uri(self, uri: str) -> str:
        """Redact a URI so that `unmask` can restore it, since the next attempt resumes from it."""
        for secret in map(os.fsdecode, self._secrets):
            if secret in self._names:
                uri = uri.replace(secret, f"[redacted:{self._names[secret]}]")
        return self.text(uri)

    def text(self, text: str) -> str:
        """Redact a text that may have been cut short, and so may end in the start of a secret."""
        data = self.data(text.encode(errors="replace"))
        for secret in self._secrets:
            start = data.find(secret[:MIN_LENGTH])
            while start >= 0 and not secret.startswith(data[start:]):
                start = data.find(secret[:MIN_LENGTH], start + 1)
            data = data[:start] + MASK if start >= 0 else data
        return data.decode(errors="replace")
