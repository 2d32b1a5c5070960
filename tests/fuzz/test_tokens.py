"""No text passes for a token that was not issued, and a signed one gives its pod or a refusal."""

import json

import jwt
from hypothesis import example, given
from jwt.utils import base64url_encode

from tests.channel.test_tokens import ISSUER, KEYS, ApiServer
from tests.fuzz.harness import damaged_bytes, damaged_document, outcome
from trainyard.channel.tokens import BadToken

HEADER = {"alg": "RS256", "kid": "unpublished", "typ": "JWT"}
CLAIMS = {"iss": ISSUER, "aud": ["trainyard.dev"], "exp": 2**33, "iat": 1, "nbf": 1, "sub": "system:serviceaccount:a:b"}
CLAIMS |= {"kubernetes.io": {"pod": {"uid": "pod-1"}}}


def encoded(document):
    return json.dumps(document).encode()


def damaged(document):
    return damaged_document(document).map(encoded) | damaged_bytes(encoded(document))


def verdict(token):
    return outcome(lambda: ApiServer().pod_uid(token), BadToken, naming="token")


def unsigned(header, claims):
    return b".".join(map(base64url_encode, (header, claims, b"no signature"))).decode()


@given(damaged(HEADER))
@example(b"[" * 5000)
def test_any_header_without_a_signature(header):
    assert isinstance(verdict(unsigned(header, encoded(CLAIMS))), BadToken)


@given(damaged(CLAIMS))
@example(b"[" * 5000)
@example(encoded(CLAIMS | {"exp": float("inf")}))
@example(encoded(CLAIMS | {"exp": 10**400}))
def test_any_claims(claims):
    assert isinstance(verdict(unsigned(encoded(HEADER), claims)), BadToken)
    uid = verdict(jwt.PyJWS().encode(claims, KEYS["published"], "RS256", {"kid": "published"}))
    if not isinstance(uid, BadToken):
        signed = json.loads(claims)
        assert (uid, signed["iss"]) == (str(signed["kubernetes.io"]["pod"]["uid"]), ISSUER)
        assert "trainyard.dev" in signed["aud"]
