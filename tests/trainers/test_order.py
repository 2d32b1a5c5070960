"""The order of the data."""

from hypothesis import given
from hypothesis import strategies as st

from trainyard_trainers.loop.order import Position, Schedule, share, shuffled

counts = st.integers(1, 30)


def visits(batches, size):
    places = range(30)
    return [(b.epoch, row) for b in batches for rank in range(size) for row in places[share(b.rows, rank, size)]]


@given(counts, st.integers(1, 3), st.tuples(counts, counts), st.tuples(counts, counts), st.integers(0, 20))
def test_going_on_with_another_batch_and_size_loses_and_repeats_no_row(rows, epochs, batch_sizes, sizes, cut):
    before = list(Schedule(rows, batch_sizes[0], epochs).batches(Position()))[:cut]
    after = list(Schedule(rows, batch_sizes[1], epochs).batches(before[-1].after if before else Position()))
    everything = [(epoch + 1, row) for epoch in range(epochs) for row in range(rows)]
    assert visits(before, sizes[0]) + visits(after, sizes[1]) == everything
    assert [batch.after.step for batch in before + after] == list(range(1, len(before + after) + 1))
    assert sum(batch.ends_epoch for batch in before + after) == epochs


@given(counts, counts, st.integers(1, 3), counts)
def test_max_steps_cuts_the_run_and_its_schedule(rows, batch_size, epochs, max_steps):
    schedule = Schedule(rows, batch_size, epochs, max_steps)
    batches = list(schedule.batches(Position()))
    assert batches == list(Schedule(rows, batch_size, epochs).batches(Position()))[:max_steps]
    done = [schedule.done_before(batch) for batch in batches]
    assert done == sorted(set(done))
    assert done[0] == 0
    assert 1 - 1 / len(batches) - 1e-9 <= done[-1] < 1


def test_each_seed_and_epoch_has_its_own_order():
    orders = [tuple(shuffled(50, seed, epoch)) for seed, epoch in [(0, 1), (0, 2), (1, 1), (0, 1)]]
    assert (len(set(orders)), orders[0]) == (3, orders[3])
    assert sorted(orders[0]) == list(range(50))
