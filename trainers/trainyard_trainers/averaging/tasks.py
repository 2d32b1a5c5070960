"""The workers as Ray tasks."""

from collections.abc import Sequence

import ray
import ray.cloudpickle
from ray.exceptions import RayError, RayTaskError

from trainyard.api.trainers.averaging import Averaging
from trainyard_agent import JobError
from trainyard_trainers.averaging import worker
from trainyard_trainers.averaging.rounds import Federation
from trainyard_trainers.loop.ray_driver import DRIVER, WORKER_LOST, connected

RETRIES = 5
"""How often Ray runs a task again when its process or its node is lost."""


def train_averaging(parameters: Averaging) -> None:
    federation = Federation(parameters)
    # If the module were sent by name, each of Ray's workers would import this whole package.
    ray.cloudpickle.register_pickle_by_value(worker)  # type: ignore[no-untyped-call]
    with connected():
        DRIVER.say(f"averaging: {parameters.workers} worker(s), {parameters.rounds} round(s)")
        task = ray.remote(num_cpus=1, max_retries=RETRIES, scheduling_strategy="SPREAD")(worker.train_locally)

        def run(assignments: Sequence[worker.Assignment], weights: worker.Weights) -> list[worker.Outcome]:
            shared = ray.put(weights)
            try:
                return ray.get([task.remote(assignment, shared) for assignment in assignments])
            except RayTaskError:
                raise
            except RayError as error:
                message = f"a task of round {assignments[0].round} was lost, and running it again did not help"
                raise JobError(WORKER_LOST, f"{message}: {error}", retry=True) from error

        federation.train(run)
