"""Scores and labels, and the program that ranks run on them."""

import json

import numpy as np

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.normal(size=5000)
CLICKS = (SCORES + RANDOM.normal(size=5000) > 1).astype(float)
CASES = {
    "distinct": (np.float32(SCORES), CLICKS),
    "ties": (SCORES.round(), CLICKS),
    "all tied": (0 * SCORES, CLICKS),
    "each rank its own range": (np.float32(np.sort(SCORES)[::-1]), CLICKS),
    "float labels": (SCORES.round(), RANDOM.integers(9, size=5000) / 8),
    "fewer rows than ranks": (np.array([2.0, 1.0]), np.array([1.0, 0.0])),
    "no clicks": (SCORES, 0 * CLICKS),
    "only clicks": (SCORES, 0 * CLICKS + 1),
}


def measure():
    from trainyard_trainers.clicks.training.auc import auc
    from trainyard_trainers.loop.group import join

    group = join()
    mine = {
        name: [np.array_split(np.float32(part), group.size)[group.rank] for part in case]
        for name, case in CASES.items()
    }
    print(json.dumps({name: auc(*case, group) for name, case in mine.items()}), flush=True)
