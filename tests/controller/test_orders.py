"""Each member gets its own order, and only as much of it as its agent knows."""

from dataclasses import replace

import pytest

from tests.controller.test_policies import crash, running
from tests.controller.world import Agent
from trainyard.cluster.mailbox import Mailbox
from trainyard.controller.group import with_group
from trainyard.controller.orders import orders_for
from trainyard.protocol.capabilities import RANK_IN_ORDER
from trainyard.protocol.orders import Order


def places(job):
    return [(order.action, order.node_rank, order.nodes) for order in orders_for(job).values()]


def test_an_order_has_the_members_rank_and_the_worlds_size_in_every_attempt():
    world = running(nodes=3)
    expected = [("run", rank, 3) for rank in range(3)]
    assert places(world.job) == expected
    assert crash(world).attempt == 2
    assert places(world.job) == expected


def test_the_rank_comes_from_the_record_and_a_member_without_one_waits():
    job = running(nodes=3).job
    members = [member.but(rank=rank) for member, rank in zip(job.status.group.members, [None, 1, 0], strict=True)]
    job = replace(job, status=with_group(job.status, members=members))
    assert places(job) == [("wait", None, None), ("run", 1, 2), ("run", 0, 2)]


@pytest.mark.parametrize(
    ("capabilities", "fields"),
    [([], set()), (["from-a-later-release"], set()), ([RANK_IN_ORDER], {"nodeRank", "nodes"})],
)
def test_an_agent_gets_only_the_fields_that_it_knows(capabilities, fields):
    mailbox, woken = Mailbox(lambda _: None), []
    mailbox.publish({"pod": Order(action="run", attempt=1, node_rank=1, nodes=2)})
    tag = mailbox.order_document("pod")["tag"]
    with mailbox.subscribed("pod", lambda: woken.append(True)):
        mailbox.receive("pod", "uid", Agent(more={"capabilities": capabilities}).report())
    assert mailbox.order_document("pod").keys() & {"nodeRank", "nodes"} == fields
    assert mailbox.is_current("pod", tag) == (not fields)
    assert woken or not fields


def test_a_misspelt_field_is_refused():
    with pytest.raises(TypeError, match="Order has no field node_rnak"):
        Order(action="run").but(node_rnak=1)
