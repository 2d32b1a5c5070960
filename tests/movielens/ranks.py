"""The training workers as plain ranks, on rows that are prepared as Ray Data would, but in memory."""

import os
import signal
from types import SimpleNamespace

import numpy as np

from tests.trainers.interruption import signal_at
from trainyard.api.trainers.movielens import Movielens
from trainyard_checkpoint.storage import locate
from trainyard_trainers.loop.group import join
from trainyard_trainers.loop.program import conclude
from trainyard_trainers.movielens.ratings.statistics import Task
from trainyard_trainers.movielens.recommender.training import Inputs, Regression, train_recommender

SMALL = {"embedding_width": 8, "layers": [16], "learning_rate": 0.02, "epochs": 2, "batch_size": 50}


def inputs_for(ratings, output, **given):
    parameters = Movielens(data="unused", **SMALL | given)
    task = Task(SimpleNamespace(read=lambda: ratings), parameters.eval_share, parameters.seed)
    rows, keys = task.indexed(statistics := task.statistics())
    rows = rows.take(np.argsort(keys))
    return Inputs(parameters, statistics, lambda span: rows.take(slice(span.start, span.stop)), locate(output))


def work(ratings, output, parameters, variables=None, killed_at=None):
    os.environ.update(variables or {})
    if killed_at:
        signal_at(Regression, signal.SIGKILL, 1, killed_at)
    conclude(lambda: train_recommender(inputs_for(ratings, output, **parameters), join()))
