"""The modernbert trainer. Importing it loads all that a run needs and starts nothing, so ranks can fork later."""

import os

from trainyard.api.trainers.modernbert import Modernbert
from trainyard_trainers.loop.preload import preload
from trainyard_trainers.loop.program import run
from trainyard_trainers.modernbert.training import train_modernbert

preload()


def main() -> None:
    # cuDNN's attention plans again for each new shape, and rows vary in length. torch reads this at the first call.
    os.environ.setdefault("TORCH_CUDNN_SDPA_DEPRIORITIZED", "1")
    run(Modernbert, train_modernbert)
