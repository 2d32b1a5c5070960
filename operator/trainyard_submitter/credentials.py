"""Reads the credentials in the mounted Secret that ray.secretName names."""

import base64
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from trainyard_submitter.causes import CREDENTIALS_INVALID, Failure

KEYS = ("username", "password", "token", "ca.crt")


@dataclass(frozen=True)
class Credentials:
    authorization: str | None = field(default=None, repr=False)
    ca: str | None = None
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def read(cls, folder: Path | None) -> Self:
        if folder is None:
            return cls()
        username, password, token, ca = (_value(folder, key) for key in KEYS)
        certificates = ca.decode("ascii", "ignore") or None
        if token and (username or password):
            raise invalid("has both token and username or password. Keep the one kind that the endpoint takes")
        if token:
            if not re.fullmatch(rb"[!-~]+", token := token.strip()):
                raise invalid("has a token with spaces, line breaks or other than ASCII in it. Give only the token")
            return cls(f"Bearer {token.decode()}", certificates, (token.decode(),))
        if bool(username) != bool(password):
            there, missing = ("username", "password") if username else ("password", "username")
            raise invalid(f"has {there}, but {missing} is missing or empty. Add it")
        if b":" in username:
            raise invalid("has a username with a colon in it, which Basic authentication cannot send")
        if username:
            pair = base64.b64encode(username + b":" + password).decode()
            return cls(f"Basic {pair}", certificates, (pair, password.decode(errors="replace")))
        if not certificates:
            raise invalid("has none of the keys that are read. Give it username and password, or token, or ca.crt")
        return cls(ca=certificates)

    def hidden_in(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[redacted]")
        return text


def invalid(what: str) -> Failure:
    return Failure(CREDENTIALS_INVALID, f"the Secret in ray.secretName {what}")


def _value(folder: Path, key: str) -> bytes:
    try:
        return (folder / key).read_bytes().rstrip(b"\r\n")
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise invalid(f"has a key {key} that cannot be read: {error.strerror}") from None
