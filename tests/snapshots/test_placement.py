"""Who keeps which bytes, and how often."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainyard_agent import JobError
from trainyard_checkpoint.memory import budget, placement
from trainyard_checkpoint.memory.placement import Offer
from trainyard_checkpoint.memory.segments import BLOCK

MB = 1 << 20
REPLICATED = [(f"model/{number}", [0], [MB], 4 * MB) for number in range(5)]
layouts = st.lists(st.tuples(st.integers(0, 3), st.integers(1, 3)), min_size=1, max_size=6)
"""For each pod, its node and its number of ranks."""


def offers(layout, spare=1 << 40):
    places = [(f"pod{pod}", f"node{node}") for pod, (node, ranks) in enumerate(layout) for _ in range(ranks)]
    shard = lambda rank: ("table", [rank], [1], 2 * MB)  # noqa: E731
    return [Offer(*place, [shard(rank), *REPLICATED], BLOCK, spare, 0, 0) for rank, place in enumerate(places)]


@given(layouts)
def test_each_pod_keeps_the_replicated_state_once_and_each_shard_is_on_two_nodes(layout):
    made = offers(layout)
    duties = placement.assign(made)
    for ranks in placement.ranks_by_pod([offer.pod for offer in made]).values():
        kept = Counter(made[rank].shared[index][0] for rank in ranks for index in duties[rank].kept)
        assert kept == Counter([path for path, *_ in REPLICATED] + ["table"] * (len(made) == 1))
    apart = "node" if len({node for node, _ in layout}) > 1 else "pod"
    for rank, duty in enumerate(duties):
        assert (duty.holder is None) == (len(layout) == 1)
        if duty.holder is not None:
            assert getattr(made[duty.holder], apart) != getattr(made[rank], apart)
            assert rank in duties[duty.holder].wards


@given(st.integers(2, 6), st.integers(1, 4))
def test_on_equal_nodes_each_rank_holds_one_other(nodes, ranks):
    assert {len(duty.wards) for duty in placement.assign(offers([(node, ranks) for node in range(nodes)]))} == {1}


def test_a_pod_needs_twice_the_replicated_state_and_four_times_its_own():
    needed = 2 * 20 * MB + 4 * 2 * (2 * MB + BLOCK)
    placement.assign(offers([(0, 2), (1, 2)], needed))
    with pytest.raises(JobError, match="they need 59 MB in the pod of rank 0, where 59 MB is spare"):
        placement.assign(offers([(0, 2), (1, 2)], needed - 1))


@pytest.mark.parametrize(("cost", "every"), [(0.005, 1), (0.1, 13.3), (5, 667)])
def test_snapshots_come_as_often_as_their_share_of_the_time_pays_for(monkeypatch, cost, every):
    now, taken, steps = [0.0], 0, 50_000
    monkeypatch.setattr(budget.time, "monotonic", lambda: now[0])
    account, agreed = budget.Budget(), False
    for _ in range(steps):
        now[0] += 0.5
        account.note_step()
        if agreed:
            account.begin_snapshot()
            account.charge(cost)
            with account.beside_training():
                taken += 1
        agreed = account.allows(one_under_way=agreed)
    assert steps / taken == pytest.approx(every, rel=0.03)
