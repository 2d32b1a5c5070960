"""Two passes of Ray Data over the files: one to check them and find the ids, one to index, split and shuffle."""

import logging
import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import ray
import ray.data
from ray.data.context import DataContext, ShuffleStrategy

from trainyard_agent import JobError
from trainyard_trainers.movielens.ratings.blocks import Blocks
from trainyard_trainers.movielens.ratings.epochs import CHUNK_ROWS
from trainyard_trainers.movielens.ratings.placement import for_preparation
from trainyard_trainers.movielens.ratings.rows import Piece, invalid
from trainyard_trainers.movielens.ratings.sources import Sources
from trainyard_trainers.movielens.ratings.split import KEYS
from trainyard_trainers.movielens.ratings.statistics import Statistics, Task


def gather_statistics(tasks: list[Task]) -> Statistics:
    """Check and count all pieces in Ray Data's tasks.

    The driver gets each piece's ids, never its rows. Of several faults, the first in the files is raised.
    """

    def parts() -> Iterator[Statistics]:
        for row in _for_each(tasks, _count).iter_rows():
            if isinstance(found := pickle.loads(row["outcome"]), JobError):
                raise found
            yield found

    return Statistics.merged(parts()) if tasks else Statistics()


def shuffle(tasks: list[Task], statistics: Statistics) -> Blocks:
    boundaries: list[float] = [*_boundaries(0, statistics.rows)[1:], *_boundaries(KEYS, statistics.eval_rows)]
    rows = _for_each(tasks, _index, ray.put(statistics)).sort("key", boundaries=boundaries).materialize()
    bundles = list(rows.iter_internal_ref_bundles())
    blocks = Blocks(
        [reference for bundle in bundles for reference in bundle.block_refs],
        [facts.num_rows or 0 for bundle in bundles for facts in bundle.metadata],
    )
    if sum(blocks.sizes) != statistics.rows + statistics.eval_rows:
        raise invalid("the ratings changed while they were read. Run again once they are final")
    return blocks


def tasks_for(training: list[Piece], validation: list[Piece] | None, eval_share: float, seed: int) -> list[Task]:
    share = eval_share if validation is None else 0
    return [*(Task(piece, share, seed) for piece in training), *(Task(piece, 1, seed) for piece in validation or [])]


def require_rows(statistics: Statistics, sources: Sources) -> None:
    training, validation = sources
    rows, eval_rows = statistics.rows, statistics.eval_rows
    if rows and eval_rows:
        return
    if validation is None and (count := rows + eval_rows):
        problem = f"evalShare leaves {rows} of its {count} rating(s) to train on and {eval_rows} to check"
        raise invalid(f"{training.location}: {problem}. Add ratings, change evalShare, or set evalData")
    empty = validation if rows and validation else training
    raise invalid(f"{empty.location} is empty: it has columns, but no ratings. Add some")


def _for_each(tasks: list[Task], function: Any, *arguments: object) -> ray.data.Dataset:
    context = DataContext.get_current()
    context.execution_options.preserve_order = True
    context.execution_options.label_selector = for_preparation()
    context.shuffle_strategy = ShuffleStrategy.SORT_SHUFFLE_PULL_BASED  # plain tasks, which reserve no memory
    context.enable_progress_bars = context.print_on_execution_start = False
    context.raise_original_map_exception = True
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    numbers = ray.data.range(len(tasks), override_num_blocks=len(tasks))
    return numbers.map_batches(function, batch_size=None, fn_args=(ray.put(tasks), *arguments))


def _count(numbers: Any, tasks: Any) -> Iterator[pa.Table]:
    for number in numbers["id"]:
        try:
            outcome = ray.get(tasks)[number].statistics()
        except JobError as error:  # raised here, it would fill the log with Ray's tracebacks
            outcome = error
        yield pa.table({"outcome": [pickle.dumps(outcome)]})


def _index(numbers: Any, tasks: Any, statistics: Any) -> Iterator[pa.Table]:
    for number in numbers["id"]:
        (users, movies, values), keys = ray.get(tasks)[number].indexed(ray.get(statistics))
        yield pa.table(
            {"users": users.astype(np.int32), "movies": movies.astype(np.int32), "values": values, "key": keys}
        )


def _boundaries(first_key: int, rows: int) -> list[int]:
    """Return the first key of each block. Keys are spread evenly, so equal ranges make blocks of nearly equal size."""
    blocks = -(-rows // CHUNK_ROWS)
    return [first_key + KEYS * block // blocks for block in range(blocks)]
