"""Generate seeded click data of any size, whose labels depend on both the dense and the categorical columns."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from trainyard.api.trainers.slots import DLRM_SLOT_SIZES
from trainyard_checkpoint.storage import locate
from trainyard_trainers.clicks.writing import command, layout
from trainyard_trainers.loop.hashing import mixed

SIGNAL = 1.5
"""The standard deviation that each kind of column adds to the logit."""
BIAS = -1.0
KEYED_SLOTS = 4
"""The smallest slots carry the categorical signal: their keys recur often enough to be learnt in a short run."""


def generate(
    output: str,
    slot_sizes: Sequence[int] = DLRM_SLOT_SIZES,
    *,
    rows: int,
    eval_rows: int | None = None,
    dense_columns: int = 13,
    seed: int = 0,
    rows_per_file: int = layout.ROWS_PER_FILE,
    overwrite: bool = False,
) -> layout.Written:
    eval_rows = rows // 4 if eval_rows is None else eval_rows
    counts = {"rows": (rows, 1), "eval_rows": (eval_rows, 0), "dense_columns": (dense_columns, 0), "seed": (seed, 0)}
    layout.check_settings(slot_sizes, rows_per_file=(rows_per_file, 1), **counts)
    folder = locate(output)
    layout.make_room(folder, overwrite)
    (data, _), (eval_data, _) = (
        layout.write_split(folder / name, _tables(count, slot_sizes, dense_columns, seed, split), rows_per_file)
        for split, (name, count) in enumerate((("train", rows), ("val", eval_rows)), 1)
    )
    return layout.Written(str(data), eval_data, rows, eval_rows)


def _tables(rows: int, slot_sizes: Sequence[int], dense_columns: int, seed: int, split: int) -> Iterator[pa.Table]:
    rule = np.random.default_rng([seed, 0])  # the same for both splits
    weights = rule.standard_normal(dense_columns)
    weights *= SIGNAL / (np.linalg.norm(weights) or 1)
    keyed = sorted(range(len(slot_sizes)), key=lambda slot: (slot_sizes[slot] == 1, slot_sizes[slot]))[:KEYED_SLOTS]
    salts = rule.integers(1 << 63, size=len(keyed), dtype=np.uint64)
    random = np.random.default_rng([seed, split])
    for start in range(0, rows, layout.GROUP_ROWS):
        count = min(layout.GROUP_ROWS, rows - start)
        dense = random.standard_normal((dense_columns, count), np.float32)
        keys = np.empty((len(slot_sizes), count), np.int64)
        for slot, size in enumerate(slot_sizes):  # Zipf's law: key k is drawn in proportion to about 1 / (k + 1)
            keys[slot] = np.minimum(np.expm1(random.random(count) * np.log1p(size)).astype(np.int64), size - 1)
        logits = BIAS + (weights[:, None] * dense).sum(axis=0)
        for slot, salt in zip(keyed, salts, strict=True):
            # Keys 2k and 2k + 1 pull opposite ways, so that no seed leaves a small slot without a signal.
            signs = (mixed((keys[slot] >> 1).astype(np.uint64) + salt) & 1).astype(np.int64) ^ (keys[slot] & 1)
            logits += (2 * signs - 1) * SIGNAL / np.sqrt(len(keyed))
        yield layout.table_of((random.logistic(size=count) < logits).astype(np.float32), dense, keys)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = command.parser_for("generate", __doc__)
    parser.add_argument("--rows", type=int, required=True, help="Training rows.")
    parser.add_argument("--eval-rows", type=int, help="Evaluation rows. Default: a quarter as many.")
    parser.add_argument("--dense-columns", type=int, default=13, help="Default: %(default)s.")
    parser.add_argument("--seed", type=int, default=0, help="Default: %(default)s.")
    command.run(generate, parser, arguments)


if __name__ == "__main__":
    main()
