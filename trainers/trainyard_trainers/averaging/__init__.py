"""The federated averaging trainer. Importing it loads all that a run needs and starts nothing."""

import contextlib

from trainyard.api.trainers.averaging import Averaging
from trainyard_checkpoint.storage import s3_client
from trainyard_trainers.averaging.tasks import train_averaging
from trainyard_trainers.loop.ray_driver import drive

with contextlib.suppress(ImportError):  # a remote Ray need not have boto3
    s3_client.preload()


def main() -> None:
    drive(Averaging, train_averaging)
