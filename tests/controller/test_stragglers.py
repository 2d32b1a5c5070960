"""Which patterns of waiting name a straggler."""

import random

import pytest

from tests.controller.test_policies import crash, running, tell

MINUTE, EVERY_SECOND = range(60), "1" * 60


def letters(shares):
    return "".join(chr(ord("a") + round(25 * share)) for share in shares)


def sampled(share, seed):
    """Return a minute of a rank that waits this share of its time, as 30 samples a second see it."""
    chance = random.Random(seed)
    return letters(sum(chance.random() < share for _ in range(30)) / 30 for _ in MINUTE)


def judged(*ranks, stepped=EVERY_SECOND, world=None):
    world = world or running(nodes=len(ranks))
    for rank, waiting in enumerate(ranks):
        lines = {"a.py:9 in step": 50} | ({"a.py:3 in load": 30} if rank == 1 else {})
        own = {"rank": rank, "waiting": waiting, "lines": lines}
        tell(world, rank, waiting={"until": 2000, "stepped": stepped if rank == 0 else "0" * 60, "ranks": [own]})
    return world.settle().straggler


def saving(every, seconds):
    """Return the waiting of the peer of a rank that saves, and the seconds in which the step moves."""
    stands = [at % every >= every - seconds - 1 and at % every < every - 1 for at in MINUTE]
    return letters(stands), "".join("10"[still] for still in stands)


@pytest.mark.parametrize("seed", range(10))
def test_noise_names_nobody_and_a_cost_of_a_fifth_is_found(seed):
    assert judged(*(sampled(0.3, seed * 4 + rank) for rank in range(4))) is None
    found = judged(*(sampled(0.1 if rank == 1 else 0.3, seed * 4 + rank) for rank in range(4)))
    assert (found.rank, found.place, found.cost_percent) == (1, "a.py:3 in load", pytest.approx(20, abs=5))


@pytest.mark.parametrize(("every", "seconds"), [(5, 1), (10, 3), (60, 25)])
def test_a_rank_that_saves_now_and_then_is_no_straggler(every, seconds):
    waiting, stepped = saving(every, seconds)
    assert judged("a" * 60, waiting, stepped=stepped) is None


@pytest.mark.parametrize(
    ("peer", "stepped", "cost"),
    [
        ("c" * 60, EVERY_SECOND, None),  # 8%
        ("d" * 60, EVERY_SECOND, 12),
        ("-" * 40 + "m" * 20, EVERY_SECOND, None),
        ("m" * 60, "0" * 60, None),
        ("m" * 60, ("0" * 14 + "1") * 4, None),  # too few steps are known
        ("zzaaaaaa" * 7 + "zzaa", "00000001" * 7 + "0000", 25),
    ],
)
def test_the_cost_must_be_above_a_tenth_for_30_s_of_steps(peer, stepped, cost):
    found = judged(peer, "a" * 60, stepped=stepped)
    assert (found and found.cost_percent) == cost


def test_the_warning_comes_once_and_the_status_follows():
    world = running()
    assert [judged(peer * 60, "a" * 60, world=world).cost_percent for peer in "fgpc"] == [20, 20, 60, 8]
    assert judged("a" * 60, "a" * 60, world=world) is None
    [warning] = (event.message for event in world.events if event.reason == "Straggler")
    assert warning.startswith(f"Rank 1 (pod {world.members[1]} on ")
    assert warning.endswith(") costs the job 20% of its time. Its time goes to a.py:3 in load.")
    judged("m" * 60, "a" * 60, world=world)
    assert crash(world).straggler is None
