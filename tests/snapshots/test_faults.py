"""Whenever a rank or a pod dies, at most two steps are done again, and the result is an unbroken run's."""

import random

import pytest

from tests.snapshots.training import MOMENTS

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("kind", "pods", "seed"),
    [
        ("ddp", "a", 0),
        ("ddp", "ab", 1),
        ("zero", "aabb", 2),
        ("fully_shard", "ab", 3),
        pytest.param("ddp", "aabb", 4, marks=slow),
        pytest.param("ddp", "aaab", 5, marks=slow),
        pytest.param("ddp", "aa", 6, marks=slow),
        pytest.param("zero", "ab", 7, marks=slow),
        pytest.param("fully_shard", "abcd", 8, marks=slow),
        pytest.param("fully_shard", "aabb", 9, marks=slow),
        pytest.param("fsdp", "ab", 10, marks=slow),
    ],
)
def test_kills_at_seeded_moments_change_no_bit(job, kind, pods, seed):
    chance, several, reached = random.Random(seed), len(set(pods)) > 1, 0
    moments = [m for m in MOMENTS if m != "mid-transfer" or (several and pods != "aaab")]
    run = job(kind=kind, pods=pods, steps=7 * len(moments) + 4)
    for moment in chance.sample(moments, len(moments)):
        rank = chance.randrange(len(pods))
        start = run.run(kill=(rank, reached + chance.randint(4, 6), moment))
        assert (reached - 2 <= start <= reached, run.ranks[rank].code, run.warnings) == (True, -9, {}), run.log
        reached = run.reached
        if several and chance.random() < 0.5:
            run.lose(pods[rank])
    assert reached - 2 <= run.run() <= reached
    assert run.results == run.unbroken()
    assert not list(run.plan.root.glob("[a-d]/*/*")), "close() gives the memory back"


def test_saves_come_from_the_snapshots_and_resume_exactly(job):
    run = job(kind="zero", pods="aabb", every_steps=3, steps=14)
    run.run(steps=10)
    assert run.run() == 9
    assert (run.results, run.ranks[0].note["resumed"]["uri"] != "memory") == (run.unbroken(), True)


def test_a_save_that_a_kill_has_cut_short_is_made_up_for(job):
    run = job()
    run.run(every_steps=5, saves_hang=True, kill=(0, 8, "optimizer"))
    start = run.run()  # no save is due in this attempt
    assert 5 <= start < run.ranks[0].note["checkpoint"]["step"] <= start + 2


def scale_now_and_then(model, step):
    if step == 7:
        model.layers[0].weight.data.mul_(0.5)


def touch_one_weight(model, step):
    if step == 7:
        model.layers[0].weight.detach()[5, 5] = 1


@pytest.mark.parametrize("meddle", [scale_now_and_then, touch_one_weight])
def test_a_tensor_that_passed_its_check_and_then_changes_early_spoils_no_snapshot(job, meddle):
    run = job(pods="a", meddle=meddle)
    run.run(kill=(0, 7, "optimizer"))
    assert run.run() == 5
    assert run.results == run.unbroken()
