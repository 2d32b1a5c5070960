"""The driver's steps: check, prepare, train, and begin again from the checkpoint when a worker is lost."""

import os
import time

from trainyard.api.trainers.movielens import Movielens
from trainyard_agent import JobError, busy, report
from trainyard_checkpoint.settings import Settings
from trainyard_checkpoint.storage import Location, locate, s3_client
from trainyard_checkpoint.storage.errors import INVALID_PARAMETERS
from trainyard_checkpoint.storage.folder import is_lasting
from trainyard_trainers.loop.output import prepare_output
from trainyard_trainers.loop.ray_driver import DRIVER, WORKER_LOST, connected, drive, job_error_in, starts_own_ray
from trainyard_trainers.loop.weights import invalid_weights
from trainyard_trainers.movielens.capacity import Capacity, WorkerGroup, await_capacity
from trainyard_trainers.movielens.ratings.placement import preparing_groups
from trainyard_trainers.movielens.ratings.preparation import gather_statistics, require_rows, shuffle, tasks_for
from trainyard_trainers.movielens.ratings.sources import Sources, find_sources
from trainyard_trainers.movielens.ratings.statistics import distinct
from trainyard_trainers.movielens.ratings.uploads import within_reach
from trainyard_trainers.movielens.recommender.network import Recommender
from trainyard_trainers.movielens.recommender.training import FINAL_FILE, Inputs
from trainyard_trainers.movielens.workers import describe_loss, fit, is_loss

JOIN_SECONDS = 60
"""How long the driver waits for a missing node, before the run goes on without the node or is refused."""
REPLACEMENT_SECONDS = 900
"""How long the driver waits for a node without which the run cannot go on."""
MAX_LOSSES, STEADY_SECONDS = 5, 600
"""The driver gives up after MAX_LOSSES lost workers in a row, each within STEADY_SECONDS of the start of its try."""

s3_client.preload()


def main() -> None:
    drive(Movielens, train_movielens)


def train_movielens(parameters: Movielens) -> None:
    with busy():
        Settings.from_environment()
        sources = find_sources(locate(parameters.data), locate(parameters.eval_data) if parameters.eval_data else None)
        earlier, output = _earlier_model(parameters), prepare_output(parameters.output, DRIVER)
    with connected():
        with busy():
            group, capacity = _choose_workers(parameters, output)
        losses = 0
        while True:
            began = time.monotonic()
            try:
                metrics = fit(_prepare(parameters, sources, output, earlier), group)
                break
            except Exception as error:
                if job_error_in(error) or not is_loss(error):
                    raise
                losses = 1 if time.monotonic() - began > STEADY_SECONDS else losses + 1
                _recover(error, losses, group, capacity)
        report(None, None, None, output=(output / FINAL_FILE).uri, **metrics)
        DRIVER.say(f"rmse {metrics['rmse']:.6g}, bestRmse {metrics['bestRmse']:.6g}; saved {output / FINAL_FILE}")


def _earlier_model(parameters: Movielens) -> Recommender | None:
    if not parameters.initial_weights:
        return None
    model = Recommender.load(file := locate(parameters.initial_weights))
    if model.widths != (wanted := (parameters.embedding_width, parameters.layers)):
        raise invalid_weights(file, f"its embeddingWidth and layers are {model.widths}, but this job's are {wanted}")
    return model


def _choose_workers(parameters: Movielens, output: Location) -> tuple[WorkerGroup, Capacity]:
    patience = 0 if starts_own_ray() else JOIN_SECONDS
    capacity = await_capacity(
        lambda found: not WorkerGroup.chosen(parameters.workers, found).shortfall(found), patience
    )
    group = WorkerGroup.chosen(parameters.workers, capacity)
    if shortfall := group.shortfall(capacity):
        raise JobError(INVALID_PARAMETERS, shortfall)
    if not (starts_own_ray() or is_lasting(output) or os.environ.get("TRAINYARD_JOB")):  # a job has been warned
        DRIVER.warn("OutputNotLasting", f"the model is saved to {output} on the first worker's machine")
    DRIVER.say(
        f"movielens: {group.workers} worker(s) on {'GPUs' if group.on_gpus else 'CPUs'}, {capacity.nodes} node(s)"
    )
    return group, capacity


def _prepare(parameters: Movielens, sources: Sources, output: Location, earlier: Recommender | None) -> Inputs:
    began = time.monotonic()
    with busy():
        reach = (lambda file: file) if starts_own_ray() else within_reach
        training, validation = sources.training.pieces(reach), sources.validation and sources.validation.pieces(reach)
        tasks = tasks_for(training, validation, parameters.eval_share, parameters.seed)
        statistics = gather_statistics(tasks)
        require_rows(statistics, sources)
        if earlier is not None:
            users, movies = earlier.user_ids.numpy(), earlier.movie_ids.numpy()
            statistics = statistics._replace(
                users=distinct(statistics.users, users), movies=distinct(statistics.movies, movies)
            )
        blocks = shuffle(tasks, statistics)
    where = f" on the workers of {' and '.join(groups)}" if (groups := preparing_groups()) else ""
    DRIVER.say(
        f"prepared {statistics.rows:,} training and {statistics.eval_rows:,} validation ratings, "
        f"{len(statistics.users):,} users and {len(statistics.movies):,} movies, in {time.monotonic() - began:.1f} s"
        + where
    )
    return Inputs(parameters, statistics, blocks.read, output, earlier)


def _recover(error: Exception, losses: int, group: WorkerGroup, before: Capacity) -> None:
    """Wait until the cluster is whole again, or at least large enough."""
    cause = describe_loss(error)
    if losses >= MAX_LOSSES:
        raise JobError(WORKER_LOST, f"workers were lost {losses} times in a row. The last time: {cause}", retry=True)
    start = "the last checkpoint" if Settings.from_environment().uri else "step 0, since there is no checkpoint.uri"
    DRIVER.say(f"a worker was lost, and training goes on from {start}. Ray says: {cause}")
    with busy():
        await_capacity(lambda found: found.nodes >= before.nodes, JOIN_SECONDS)
        capacity = await_capacity(lambda found: not group.shortfall(found), REPLACEMENT_SECONDS)
    if shortfall := group.shortfall(capacity):
        raise JobError(WORKER_LOST, f"a lost worker was not replaced: {shortfall}", retry=True)
