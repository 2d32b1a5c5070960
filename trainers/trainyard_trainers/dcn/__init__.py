"""The dcn trainer. Importing it loads all that a run needs and starts nothing, so ranks can fork afterwards."""

from functools import partial

from trainyard.api.trainers.ctr import Dcn
from trainyard_trainers.clicks.training.workload import train_ctr
from trainyard_trainers.dcn.network import DcnNetwork
from trainyard_trainers.loop.preload import preload
from trainyard_trainers.loop.program import run

preload()


def main() -> None:
    run(Dcn, partial(train_ctr, DcnNetwork))
