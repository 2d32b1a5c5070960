"""Service-account tokens with real signatures, against a stand-in for the API server."""

import asyncio
import time
from types import SimpleNamespace

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from trainyard.channel import tokens
from trainyard.channel.tokens import BadToken, Tokens
from trainyard.cluster.client import ApiError

ISSUER = "https://issuer.example"
KEYS = {name: rsa.generate_private_key(65537, 2048) for name in ("published", "unpublished")}


def token(key_id="published", key=None, algorithm="RS256", **changes):
    claims = {"iss": ISSUER, "aud": ["trainyard.dev"], "exp": int(time.time()) + 3600}
    claims |= {"kubernetes.io": {"pod": {"uid": "pod-1"}}} | changes
    key = None if algorithm == "none" else key or KEYS[key_id]
    return jwt.encode({k: v for k, v in claims.items() if v is not None}, key, algorithm, {"kid": key_id})


class ApiServer:
    def __init__(self):
        self.published, self.issued, self.reviews, self.key_reads, self.error = ["published"], set(), [], 0, None
        self.tokens = Tokens(self, ISSUER)

    def pod_uid(self, text):
        return asyncio.run(self.tokens.pod_uid(text))

    async def request(self, method, path):
        assert (method, path) == ("GET", "/openid/v1/jwks")
        self.key_reads += 1
        if self.error:
            raise self.error
        to_jwk = jwt.algorithms.RSAAlgorithm.to_jwk
        return {"keys": [to_jwk(KEYS[name].public_key(), as_dict=True) | {"kid": name} for name in self.published]}

    async def create(self, body):
        if self.error:
            raise self.error
        self.reviews.append(body["spec"])
        return {"status": {"authenticated": True} if body["spec"]["token"] in self.issued else {"error": "invalid"}}


@pytest.fixture
def api():
    return ApiServer()


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time())
    monkeypatch.setattr(tokens, "time", SimpleNamespace(time=lambda: clock.now, monotonic=lambda: clock.now))
    return clock


def test_published_keys_are_read_once_and_need_no_review(api):
    for uid in ("pod-1", "pod-2"):
        assert api.pod_uid(token(**{"kubernetes.io": {"pod": {"uid": uid}}})) == uid
    assert (api.key_reads, api.reviews) == (1, [])


@pytest.mark.parametrize("key_id", KEYS)
@pytest.mark.parametrize(
    "changes",
    [
        *[{"aud": ["kubernetes"]}, {"aud": None}, {"iss": "https://other.example"}, {"iss": None}],
        *[{"exp": 1}, {"exp": None}, {"kubernetes.io": {"namespace": "team"}}, {"kubernetes.io": "text"}],
    ],
    ids=str,
)
def test_wrong_claims_are_refused_without_a_review(api, key_id, changes):
    with pytest.raises(BadToken):
        api.pod_uid(token(key_id, **changes))
    assert api.reviews == []


@pytest.mark.parametrize("key_id", KEYS)
@pytest.mark.parametrize("signing", [{"algorithm": "none"}, {"algorithm": "HS256", "key": "x" * 32}], ids=str)
def test_other_algorithms_are_refused(api, key_id, signing):
    with pytest.raises(BadToken):
        api.pod_uid(token(key_id, **signing))


def test_a_signature_by_another_key_is_refused(api):
    with pytest.raises(BadToken, match="InvalidSignatureError"):
        api.pod_uid(token(key=KEYS["unpublished"]))


@pytest.mark.parametrize("text", ["", "a.b.c", "e30.e30.", "W10.W10.", "é\udcff"], ids=ascii)
def test_what_is_no_token_is_refused(api, text):
    with pytest.raises(BadToken):
        api.pod_uid(text)


def test_an_unknown_key_falls_back_to_a_review_that_is_remembered_for_a_while(api, clock):
    text = token("unpublished")
    api.issued.add(text)
    assert api.pod_uid(text) == api.pod_uid(text) == "pod-1"
    assert api.reviews == [{"token": text, "audiences": ["trainyard.dev"]}]
    api.issued.clear()
    clock.now += tokens.TRUST_SECONDS + 1
    with pytest.raises(BadToken, match="does not accept"):
        api.pod_uid(text)


def test_one_token_too_many_has_the_oldest_checked_again(api, monkeypatch):
    monkeypatch.setattr(tokens, "MAX_REMEMBERED", 2)
    first, second, third = texts = [token("unpublished", jti=name) for name in "abc"]
    api.issued.update(texts)
    for text in (first, second, first, third, second, first):
        api.pod_uid(text)
    assert [review["token"] for review in api.reviews] == [first, second, third, first]


def test_a_new_key_is_picked_up(api, clock):
    api.pod_uid(token())
    api.published.append("unpublished")
    clock.now += tokens.KEY_REFRESH_SECONDS + 1
    assert api.pod_uid(token("unpublished")) == "pod-1"
    assert api.reviews == []


def test_an_outage_is_no_verdict_and_known_keys_still_work(api, clock):
    api.pod_uid(token(jti="before"))
    api.error = ApiError(0, "no answer")
    clock.now += tokens.KEY_REFRESH_SECONDS + 1
    with pytest.raises(ApiError):
        api.pod_uid(token("unpublished"))
    assert api.pod_uid(token(jti="during")) == "pod-1"


def test_unknown_keys_cost_the_api_server_a_bounded_number_of_requests(api, clock):
    text = token("unpublished")
    for _ in range(tokens.REVIEWS_PER_SECOND):
        with pytest.raises(BadToken):
            api.pod_uid(text)
    with pytest.raises(ApiError, match="429"):
        api.pod_uid(text)
    assert (api.key_reads, len(api.reviews)) == (1, tokens.REVIEWS_PER_SECOND)
    clock.now += 1
    api.issued.add(text)
    assert api.pod_uid(text) == "pod-1"
