import contextlib
import http.client
import json

import pytest

from trainyard.local.channel import Channel
from trainyard.protocol.orders import Order
from trainyard_agent.supervisor.channel import Connection


def ask(channel, token, body=None):
    with contextlib.closing(http.client.HTTPConnection(channel.address.removeprefix("http://"))) as connection:
        request = ("GET", "/v1/order", None) if body is None else ("POST", "/v1/report", json.dumps(body))
        connection.request(*request, {"Authorization": f"Bearer {token}"})
        return connection.getresponse().status


def test_only_a_member_may_report():
    with contextlib.closing(Channel("job", lambda: None)) as channel:
        member, replaced = channel.issue_token("new", "1"), channel.issue_token("old", "2")
        channel.publish({"new": Order(action="wait")}, {})
        assert [ask(channel, token) for token in (member, replaced, "", "other")] == [200, 403, 401, 401]
        assert ask(channel, member, {"sequence": "soon"}) == 400
        for sequence in (2, 1):
            assert ask(channel, member, {"sequence": sequence, "address": "127.0.0.1"}) == 200
        assert channel.reports["new"].report.sequence == 2


def test_a_report_may_be_256_kib():
    with contextlib.closing(Channel("job", lambda: None)) as channel:
        token = channel.issue_token("pod", "1")
        channel.publish({"pod": Order(action="wait")}, {})
        report = json.dumps({"sequence": 1, "address": "127.0.0.1"}).ljust(256 * 1024)
        for length, body, code in ((len(report), report, 200), (len(report) + 1, None, 400)):
            with contextlib.closing(http.client.HTTPConnection(channel.address.removeprefix("http://"))) as connection:
                connection.request(
                    "POST", "/v1/report", body, {"Authorization": f"Bearer {token}", "Content-Length": length}
                )
                assert connection.getresponse().status == code


def test_the_agent_speaks_plain_http_to_loopback_only(monkeypatch):
    monkeypatch.setenv("TRAINYARD_CHANNEL", "http://operator.invalid:8443")
    with pytest.raises(ValueError, match="may do without https"):
        Connection(1)  # which does not connect
