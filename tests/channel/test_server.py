"""The channel over real TLS, with tokens that a real API server has signed."""

import asyncio
import json
import ssl
from dataclasses import dataclass

import aiohttp
import pytest

from tests.cluster.api_server import ISSUER
from tests.cluster.replica import FAILURE
from trainyard.api import names
from trainyard.channel import certificates, endpoints, limits
from trainyard.channel.server import Channel
from trainyard.channel.tokens import Tokens
from trainyard.cluster.client import PODS

REPORT = {"sequence": 1, "address": "10.0.0.1"}


@dataclass
class Answer:
    code: int
    text: str
    headers: dict

    @property
    def json(self):
        assert self.code == 200, self.text
        return json.loads(self.text)


class Agents:
    """Calls the replica's channel as its job's agents would."""

    def __init__(self, replica):
        self.replica, self._authority, self._port = replica, certificates.issue("Test channel"), None
        self._tls = ssl.create_default_context(cadata=self._authority.certificate_pem.decode())
        replica.start(self._serve())
        replica.until(lambda: self._port)

    async def _serve(self):
        channel = Channel(self.replica.state, Tokens(self.replica.client, ISSUER), self._authority)
        async with channel.listening(self.replica.settings, "127.0.0.1") as self._port:
            await asyncio.Future()

    def token(self, pod=None, audience=names.TOKEN_AUDIENCE):
        bound = {"boundObjectRef": {"kind": "Pod", "apiVersion": "v1", "name": pod}} if pod else {}
        path = f"/api/v1/namespaces/{self.replica.namespace}/serviceaccounts/default/token"
        return self.replica.api.send("POST", path, {"spec": {"audiences": [audience]} | bound})["status"]["token"]

    def tokens(self):
        return [self.token(name) for name in self.replica.members]

    async def _call(self, token, method, path, data=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        tls = {"ssl": self._tls, "server_hostname": self.replica.settings.channel_host}
        async with (
            aiohttp.ClientSession(f"https://127.0.0.1:{self._port}") as session,
            session.request(method, path, data=data, headers=headers, **tls) as response,
        ):
            return Answer(response.status, await response.text(), dict(response.headers))

    def report(self, token, length=0, **fields):
        return self.replica.run(self._call(token, "POST", "/v1/report", json.dumps(REPORT | fields).ljust(length)))

    def order(self, token, known=""):
        return self.replica.run(self._call(token, "GET", f"/v1/order?known={known}"))

    def hold(self, token, known=None):
        """Ask for the next order, and return a function that waits for the answer once the server holds the request."""
        known, subscribers = known or self.order(token).json["tag"], self.replica.job_state.mailbox._subscribers
        before, task = len(subscribers), self.replica.start(self._call(token, "GET", f"/v1/order?known={known}"))
        self.replica.until(lambda: len(subscribers) > before)
        return lambda: self.replica.until(task.done) and task.result()


@pytest.fixture
def agents(replica, monkeypatch):
    monkeypatch.setattr(endpoints, "HOLD_SECONDS", 3600)
    return Agents(replica)


@pytest.fixture
def tokens(replica, agents):
    """The tokens of a new job's two members."""
    replica.submit()
    replica.reconcile()
    return agents.tokens()


def test_reports_lead_to_orders_that_wake_the_held_requests(replica, agents, tokens):
    assert agents.order(tokens[0]).json["action"] == "wait"
    held = [agents.hold(token) for token in tokens]
    assert [agents.report(token).json for token in tokens] == [{"recorded": 0}] * 2
    replica.reconcile()
    orders = [answer().json for answer in held]
    assert {(order["action"], order["attempt"], order["address"]) for order in orders} == {("run", 1, "10.0.0.1")}
    assert agents.report(tokens[0], sequence=2, attempt=1, failure=FAILURE).json == {"recorded": 1}
    answer = agents.hold(tokens[1])
    replica.reconcile()
    assert answer().json["action"] == "stop"
    assert agents.report(tokens[0], sequence=2, attempt=1, failure=FAILURE).json == {"recorded": 2}


def test_a_held_request_ends_with_the_same_order(agents, tokens, monkeypatch):
    monkeypatch.setattr(endpoints, "HOLD_SECONDS", 0.01)
    order = agents.order(tokens[0]).json
    assert agents.order(tokens[0], order["tag"]).json == order


def test_tokens_are_checked_against_the_published_keys_without_a_review(replica, agents, tokens):
    replica.client.sent.clear()
    assert [agents.report(token).code for token in tokens] == [200, 200]
    assert replica.client.sent == ["GET other"]


def test_an_overtaken_report_is_dropped(replica, agents, tokens):
    for sequence in (2, 1):
        assert agents.report(tokens[0], sequence=sequence).code == 200
    assert replica.job_state.mailbox.reports[replica.members[0]].report.sequence == 2


def test_only_a_pods_token_for_the_channel_is_accepted(replica, agents, tokens):
    forged = ".".join([*tokens[0].split(".")[:2], tokens[1].split(".")[2]])
    for token in ("", "not.a.token", forged, agents.token(), agents.token(replica.members[0], audience="other")):
        assert (agents.report(token).code, agents.order(token).code) == (401, 401)
    assert replica.job_state.mailbox.reports == {}


def test_a_pod_that_only_claims_the_job_as_its_owner_is_no_member(replica, agents, tokens):
    pod = replica.stored("pods")[replica.members[0]]
    metadata = {"name": "other"} | {key: pod["metadata"][key] for key in ("labels", "ownerReferences")}
    replica.api.send("POST", PODS.path(replica.namespace), {"metadata": metadata, "spec": pod["spec"]})
    replica.catch_up()
    token = agents.token("other")
    for answer in (agents.report(token), agents.order(token)):
        assert (answer.code, answer.headers["Trainyard-Successor"]) == (403, "none")


def test_deleting_the_job_dismisses_its_waiting_agents(replica, agents, tokens):
    answer = agents.hold(tokens[0])
    replica.api.send("DELETE", replica.job_path)
    replica.catch_up()
    assert answer().code == 403


def test_a_replica_that_stands_by_answers_503_also_to_held_requests(replica, agents, tokens):
    answer = agents.hold(tokens[0])
    replica.term.close()
    assert (answer().code, agents.report(tokens[0]).code, agents.order(tokens[0]).code) == (503, 503, 503)


def test_no_agent_is_dismissed_while_its_namespace_cannot_be_listed(replica, agents, tokens):
    replica.state.unlisted.add(replica.namespace)
    assert agents.report(tokens[0]).code == 503
    replica.catch_up()
    assert agents.report(tokens[0]).code == 200


def test_a_report_must_be_valid_and_at_most_256_kib(agents, tokens):
    assert [agents.report(tokens[0], length).code for length in (256 * 1024, 256 * 1024 + 1)] == [200, 413]
    refusal = agents.report(tokens[0], state="dancing")
    assert (refusal.code, refusal.text.partition(":")[0]) == (400, "report.state")


def test_a_pod_over_its_rate_is_refused_alone(agents, tokens, monkeypatch):
    monkeypatch.setattr(limits, "BURST", 2)
    monkeypatch.setattr(limits, "REQUESTS_PER_SECOND", 0)
    assert [agents.order(token).code for token in (*[tokens[0]] * 3, tokens[1])] == [200, 200, 429, 200]


def test_a_ray_jobs_members_share_a_token_once_it_has_a_head(replica, agents):
    replica.submit(runtime="Ray", nodes=1)
    replica.reconcile()
    head, worker = agents.tokens()
    assert "rayToken" not in agents.order(worker).json
    agents.report(head)
    replica.reconcile()
    (token,) = {agents.order(member).json["rayToken"] for member in (head, worker)}
    assert token not in replica.status.model_dump_json()
