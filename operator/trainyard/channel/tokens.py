"""The check of service-account tokens, which tells which pod is calling."""

import hashlib
import logging
import time
from pathlib import Path

import jwt

from trainyard.api import names
from trainyard.cluster.client import ApiError, Client

OWN_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")
ALGORITHMS = ["RS256", "ES256", "ES384", "ES512"]
KEY_REFRESH_SECONDS = 10
REVIEWS_PER_SECOND = 50
TRUST_SECONDS = 600
MAX_REMEMBERED = 20_000
log = logging.getLogger(__name__)


class BadToken(Exception):
    """The token is invalid, or is not a pod's token for the channel."""


def own_issuer() -> str:
    """Return the issuer of the operator's own token, which also issues the agents' tokens."""
    return str(jwt.decode(OWN_TOKEN.read_text().strip(), options={"verify_signature": False})["iss"])


class Tokens:
    """Checks signatures here, against the API server's published keys, so a report costs the API server nothing."""

    def __init__(self, client: Client, issuer: str) -> None:
        self._client, self._issuer = client, issuer
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._keys_read_at = float("-inf")
        self._reviews = (0, 0)  # the second, and how many were made in it
        self._remembered: dict[bytes, tuple[str, float]] = {}

    async def pod_uid(self, token: str) -> str:
        """Return the UID of the token's pod. Raise BadToken, or ApiError if the token cannot be judged now."""
        digest = hashlib.sha256(token.encode(errors="replace")).digest()
        uid, until = self._remembered.get(digest, ("", 0))
        if time.time() < until:
            return uid
        try:
            key = await self._key(jwt.get_unverified_header(token).get("kid"))
            claims = jwt.decode(
                token,
                key or "",
                ALGORITHMS,
                {"verify_signature": bool(key), "verify_exp": True, "verify_aud": True, "verify_iss": True},
                audience=names.TOKEN_AUDIENCE,
                issuer=self._issuer,
                leeway=30,
            )
            uid, expiry = str(claims["kubernetes.io"]["pod"]["uid"]), float(claims["exp"])
        except (jwt.PyJWTError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise BadToken(f"not a pod's token for {names.TOKEN_AUDIENCE} ({type(error).__name__})") from error
        if not key:
            await self._review(token)
        if len(self._remembered) >= MAX_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        self._remembered[digest] = uid, min(expiry, time.time() + TRUST_SECONDS)
        return uid

    async def read_keys(self) -> None:
        self._keys_read_at = time.monotonic()
        try:
            published = jwt.PyJWKSet.from_dict(await self._client.request("GET", "/openid/v1/jwks"))
            self._keys = {key.key_id: key for key in published.keys}
        except (ApiError, jwt.PyJWTError) as error:
            log.warning("Cannot read the API server's token keys: %s", error)

    async def _key(self, key_id: str | None) -> jwt.PyJWK | None:
        if key_id not in self._keys and time.monotonic() >= self._keys_read_at + KEY_REFRESH_SECONDS:
            await self.read_keys()
        return self._keys.get(key_id)

    async def _review(self, token: str) -> None:
        """Have the API server judge the token. EKS does not always publish the key that signs its tokens."""
        second = int(time.monotonic())
        self._reviews = second, (self._reviews[1] + 1 if self._reviews[0] == second else 1)
        if self._reviews[1] > REVIEWS_PER_SECOND:
            raise ApiError(429, "too many tokens signed by unknown keys")
        spec = {"token": token, "audiences": [names.TOKEN_AUDIENCE]}
        review = await self._client.create(
            {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": spec}
        )
        if not review["status"].get("authenticated"):
            raise BadToken("the API server does not accept this token")
