"""The operator's answers, from their bytes to the variables of a process."""

import json
import os

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import damaged_bytes, damaged_document, outcome
from trainyard.protocol import orders
from trainyard_agent.supervisor.channel import MAX_ANSWER_BYTES, document_of
from trainyard_agent.supervisor.launch import Launch
from trainyard_agent.supervisor.orders import Order, Unreadable

SENT = orders.Order(
    action="run", attempt=3, address="10.0.0.1", port=29503, resume_from="s3://a/7", head="h", head_address="fd00::1"
).but(takes_over=True, hurry=True, inspect=True, grace_seconds=9, snapshots_since=2, frugal=True, peers="10.0.0.2")
SENT = SENT.but(handover="stays", imports="torch numpy", closing=True)
VALID = SENT.to_json() | {"tag": "ab12", "rayToken": "cd34", "nodeRank": 0, "nodes": 2}
LAUNCHES = [Launch(0, 2, 2, "script", ["a.py"], role=role) for role in (None, "head", "submitter")]


def encoded(document):
    return json.dumps(document).encode()


def parse(answer):
    return outcome(lambda: Order.parse(document_of(answer)), Unreadable, "the operator's")


def test_every_field_of_the_operators_order_arrives_and_a_newer_one_is_passed_over():
    order = parse(encoded(VALID | {"newer": [1]}))
    added = {"tag": "ab12", "ray_token": "cd34", "node_rank": 0, "nodes": 2}
    assert order._asdict() == SENT.model_dump(by_alias=False) | added


@given(st.one_of(damaged_document(VALID).map(encoded), damaged_bytes(encoded(VALID))))
@example(b"[" * 5000)
@example(encoded(VALID | {"resumeFrom": "a\0"}))
@example(encoded(VALID | {"address": "\ud800"}))
@example(encoded(VALID | {"graceSeconds": 10**400}))
def test_an_order_can_be_carried_out_or_is_refused(answer):
    if isinstance(order := parse(answer), Unreadable):
        return
    assert order.action == json.loads(answer)["action"]
    assert order.attempt >= 0 <= float(order.grace_seconds)
    for made in LAUNCHES:
        launch = made.placed(order.placement) if order.placement else made
        variables = launch.environment(order, launch.ranks[0], "/status")
        assert variables["TRAINYARD_ATTEMPT"] == str(order.attempt)
        assert not any(b"\0" in os.fsencode(value) for value in variables.values())


@pytest.mark.parametrize(("past", "kind"), [(0, Order), (1, Unreadable)])
def test_the_limits_are_exact(past, kind):
    assert type(parse(encoded(VALID).ljust(MAX_ANSWER_BYTES + past))) is kind
    assert type(parse(encoded(VALID | {"resumeFrom": "a" * (8192 + past)}))) is kind
