from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.movielens.files import as_rows, made_up
from trainyard_trainers.loop.order import Position, Schedule
from trainyard_trainers.movielens.ratings.epochs import Epochs
from trainyard_trainers.movielens.ratings.rows import Ratings
from trainyard_trainers.movielens.ratings.split import is_held_out
from trainyard_trainers.movielens.ratings.statistics import UNKNOWN, Statistics, Task, places


def numbered(span):
    return Ratings(np.array(span), np.array(span), np.zeros(len(span), np.float32))


def test_the_split_has_its_share_and_follows_the_seed():
    ratings = numbered(range(20_000))
    first, second = (is_held_out(ratings, 0.1, seed) for seed in (0, 1))
    assert abs(first.mean() - 0.1) < 0.01
    assert abs((first & second).mean() - 0.01) < 0.005
    assert not is_held_out(ratings, 0, 0).any()
    assert is_held_out(ratings, 1, 0).all()


@settings(max_examples=60)
@given(st.integers(0, 2**31 - 1), st.integers(1, 7))
def test_prepared_rows_do_not_depend_on_the_files(seed, files):
    def prepared(*parts):
        tasks = [Task(SimpleNamespace(read=lambda part=part: part), 0.2, seed) for part in parts]
        statistics = Statistics.merged(task.statistics() for task in tasks)
        rows, keys = zip(*(task.indexed(statistics) for task in tasks), strict=True)
        return statistics[2:], as_rows(Ratings.joined(rows).take(np.argsort(np.concatenate(keys))))

    ratings = made_up(200)
    parts = np.array_split(np.random.default_rng(seed).permutation(200), files)
    assert prepared(*map(ratings.take, parts)) == prepared(ratings)


@settings(max_examples=60)
@given(st.integers(1, 60), st.integers(1, 25), st.integers(1, 25), st.integers(1, 25), st.integers(0, 119))
def test_each_row_comes_once_an_epoch_wherever_it_resumes(rows, chunk_rows, batch_size, later_size, samples):
    def order(size, start):
        epochs = Epochs(numbered, rows, 3, chunk_rows)
        batches = Schedule(rows, size, 2).batches(Position(0, start))
        return [user for batch in batches for user in epochs.batch(batch.epoch, batch.rows).users.tolist()]

    whole = order(batch_size, 0)
    assert sorted(whole[:rows]) == sorted(whole[rows:]) == list(range(rows))
    assert rows < 10 or whole[:rows] != whole[rows:]
    assert order(later_size, samples) == whole[samples:]


def test_ids_are_looked_up_and_never_clamped():
    found = places(np.array([-5, 3, 4, 2**62, 2**63 - 1]), np.array([3, 9, 2**62]))
    assert found.tolist() == [UNKNOWN, 0, UNKNOWN, 2, UNKNOWN]
