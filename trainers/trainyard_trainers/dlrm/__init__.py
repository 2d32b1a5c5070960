"""The dlrm trainer. Importing it loads all that a run needs and starts nothing, so ranks can fork afterwards."""

from functools import partial

from trainyard.api.trainers.ctr import Dlrm
from trainyard_trainers.clicks.training.workload import train_ctr
from trainyard_trainers.dlrm.network import DlrmNetwork
from trainyard_trainers.loop.preload import preload
from trainyard_trainers.loop.program import run

preload()


def main() -> None:
    run(Dlrm, partial(train_ctr, DlrmNetwork))
