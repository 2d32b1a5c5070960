"""Reads the S3 keys for each attempt from the mounted Secret, which follows a rotation as variables do not."""

from __future__ import annotations

import contextlib
import os

NAMES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


class S3Keys:
    def __init__(self) -> None:
        self._folder = os.environ.get("TRAINYARD_S3_KEYS")
        self._follows = all(os.environ.get(name) == value for name, value in self._read().items())
        """False if the job sets keys of its own."""

    def current(self) -> dict[str, str]:
        return self._read() if self._follows else {}

    def _read(self) -> dict[str, str]:
        keys = {}
        for name in NAMES if self._folder else ():
            with contextlib.suppress(OSError, ValueError), open(f"{self._folder}/{name}", newline="") as file:
                keys[name] = file.read()
        return keys
