"""When a silent member counts as lost, by what the others' probes find."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.controller.test_policies import crash, tell
from tests.controller.world import World
from trainyard.controller.liveness import peers_of
from trainyard.controller.orders import orders_for


def address(node):
    return f"10.0.0.{node + 1}"


def probing(nodes=2):
    """Return a running job whose members have addresses of their own, and whose last member has just fallen silent."""
    world = World(nodes=nodes)
    world.operate()
    for node, name in enumerate(world.members):
        world.kubelet(name)
        world.agents[name].address = address(node)
    assert world.settle().phase == "Running"
    world.agents[world.members[-1]].powered = False
    return world


def seconds_until_lost(world, most=100):
    return next((seconds for seconds in range(1, most) if world.settle(1).disruptions), None)


def test_each_member_is_told_to_probe_the_other():
    assert [order.peers for order in orders_for(probing().job).values()] == [address(1), address(0)]


@given(st.integers(2, 50))
def test_every_member_is_probed_by_up_to_three_others(count):
    addresses = list(map(address, range(count)))
    probed = [peers_of(place, addresses).split() for place in range(count)]
    assert all(own not in peers and len(peers) <= 3 for own, peers in zip(addresses, probed, strict=True))
    assert {sum(own in peers for peers in probed) for own in addresses} <= {min(count - 1, 3)}


@pytest.mark.parametrize(
    ("findings", "seconds"),
    [({"unreached": [address(1)]}, 4), ({}, 20), ({"reached": [address(1)]}, None)],
    ids=["no answer", "never answered", "answers"],
)
def test_a_silent_member_is_lost_by_what_the_probes_find(findings, seconds):
    world = probing()
    tell(world, **findings)
    assert seconds_until_lost(world) == seconds
    assert ("AgentSilent" in [event.reason for event in world.events]) == (seconds is None)


def test_a_member_that_reports_is_not_lost_because_a_peer_cannot_reach_it():
    world = probing()
    world.agents[world.members[1]].powered = True
    tell(world, unreached=[address(1)])
    assert seconds_until_lost(world) is None


def test_one_answer_outweighs_another_members_failed_probes():
    world = probing(3)
    tell(world, 0, unreached=[address(2)]), tell(world, 1, reached=[address(2)])
    assert seconds_until_lost(world) is None


def test_members_that_die_together_do_not_vouch_for_each_other():
    world = probing(3)
    world.agents[world.members[2]].powered = True
    tell(world, 1, reached=[address(2)]), tell(world, 2, reached=[address(1)])
    world.settle()
    for name in world.members[1:]:
        world.agents[name].powered = False
    tell(world, 0, unreached=[address(1), address(2)])
    assert seconds_until_lost(world) == 4


@pytest.mark.parametrize(
    "need",
    [
        crash,
        lambda world: world.edit(suspend=True),
        lambda world: setattr(world.agents[world.members[0]], "state", "completed"),
        lambda world: tell(world, pace={"firstStepSeconds": 1, "secondsPerStep": 1, "quietSeconds": 11}),
    ],
    ids=["a fault", "a suspension", "the others have finished", "the others stand still"],
)
def test_a_reachable_member_is_lost_once_its_answer_is_needed(need):
    world = probing()
    tell(world, reached=[address(1)])
    silent = world.members[1]
    assert seconds_until_lost(world, 30) is None
    need(world)
    world.settle(3)
    assert silent not in world.members


def test_a_new_operator_also_spares_a_member_that_only_it_cannot_hear():
    world = probing()
    tell(world, reached=[address(1)])
    world.restart_operator()
    assert seconds_until_lost(world) is None
