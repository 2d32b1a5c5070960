"""The training loop on Ray Train's workers."""

import logging
import os
import signal
import tempfile
from typing import Any

import ray.train.torch
import torch.distributed as dist
from ray.exceptions import RayError, RayTaskError
from ray.train.torch import TorchConfig
from ray.train.v2.api.config import FailureConfig, LoggingConfig, RunConfig, ScalingConfig
from ray.train.v2.api.exceptions import TrainingFailedError, WorkerGroupError
from ray.train.v2.torch.torch_trainer import TorchTrainer

from trainyard_agent import JobError
from trainyard_checkpoint.settings import PREFIX
from trainyard_checkpoint.storage import locate
from trainyard_checkpoint.storage.folder import LocalPath
from trainyard_trainers.loop.group import Group
from trainyard_trainers.movielens.capacity import WORKER_CPUS, WorkerGroup
from trainyard_trainers.movielens.ratings.placement import for_training
from trainyard_trainers.movielens.recommender.training import Inputs, train_recommender
from trainyard_trainers.movielens.stopping import passing_on_sigterm, until_stopped

OWNER_VARIABLES = ("TRAINYARD_JOB", "TRAINYARD_JOB_UID", "TRAINYARD_ATTEMPT", "TRAINYARD_CALL")
TRAIN_SETTINGS = {
    "RAY_TRAIN_ENABLE_PRINT_PATCH": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}
"""These make Ray Train print plain lines, notice an end or a loss sooner, and start one process fewer."""


class _Trainer(TorchTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        """Leave out the callback that cleans up the placement group, which ends with the driver anyway.

        Without a dashboard, that callback only prints a warning every second.
        """
        callbacks = super()._create_default_callbacks()
        return [callback for callback in callbacks if type(callback).__name__ != "PlacementGroupCleanerCallback"]


def fit(inputs: Inputs, worker_group: WorkerGroup) -> dict[str, float]:
    """Train once on Ray Train's workers, and return the last evaluation.

    Ray Train must not retry, because a lost node takes blocks of ratings with it.
    """
    os.environ.update(TRAIN_SETTINGS | dict(os.environ))
    variables = _checkpoint_variables()

    def work() -> Any:  # nested, so it is sent whole, and the workers do not import the driver's code
        os.environ.update(variables)
        group = Group(dist.get_rank(), dist.get_world_size(), ray.train.torch.get_device())
        try:
            return until_stopped(lambda: train_recommender(inputs, group), stop_key)
        except JobError:
            logging.disable(logging.ERROR)  # the driver shows it, as one line
            raise

    with tempfile.TemporaryDirectory(prefix="trainyard-train-") as folder, passing_on_sigterm() as stop_key:
        trainer = _Trainer(
            work,
            torch_config=TorchConfig(backend="cpu:gloo,cuda:nccl" if worker_group.on_gpus else "gloo"),
            scaling_config=ScalingConfig(
                num_workers=worker_group.workers,
                use_gpu=worker_group.on_gpus,
                resources_per_worker={"CPU": WORKER_CPUS, **({"GPU": 1} if worker_group.on_gpus else {})},
                placement_strategy="SPREAD",
                label_selector=for_training(),
            ),
            run_config=RunConfig(
                storage_path=folder,
                failure_config=FailureConfig(max_failures=0, controller_failure_limit=0, max_preemption_failures=0),
                logging_config=LoggingConfig("ERROR"),
            ),
        )
        try:
            return dict(trainer.fit().return_value or {})  # type: ignore[attr-defined]  # none after a stop
        except WorkerGroupError as error:
            raise next((it for it in error.worker_failures.values() if isinstance(it, JobError)), error) from None
        except SystemExit as ending:  # Ray Train answers Ctrl-C with exit code 0
            raise SystemExit(ending.code or 128 + signal.SIGINT) from None


def is_loss(error: BaseException) -> bool:
    """Return whether the error comes from a lost process, node or block, and not from a fault in the program."""
    if isinstance(error, WorkerGroupError) and error.worker_failures:
        return any(map(is_loss, error.worker_failures.values()))
    if isinstance(error, RayTaskError):
        return is_loss(error.cause)
    if isinstance(error, RayError | TrainingFailedError | dist.DistError) or type(error).__module__.startswith(
        "ray.train"
    ):
        return True
    return isinstance(error, RuntimeError) and "gloo" in str(error).lower()


def describe_loss(error: BaseException) -> str:
    if isinstance(error, WorkerGroupError) and error.worker_failures:
        rank, failure = min(error.worker_failures.items())
        return f"rank {rank}: {describe_loss(failure)}"
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def _checkpoint_variables() -> dict[str, str]:
    """Return the driver's checkpoint variables, with an absolute path for a local folder.

    The workers cannot use their own: a cluster outlives an attempt, and they have another working directory.
    """
    variables = {
        name: value for name, value in os.environ.items() if name.startswith(PREFIX) or name in OWNER_VARIABLES
    }
    if (uri := variables.get(f"{PREFIX}URI")) and isinstance(folder := locate(uri), LocalPath):
        variables[f"{PREFIX}URI"] = folder.uri
    return variables
