"""The mnist trainer. Importing it loads all that a run needs and starts nothing, so ranks can fork afterwards."""

from trainyard.api.trainers.mnist import Mnist
from trainyard_trainers.loop.preload import preload
from trainyard_trainers.loop.program import run
from trainyard_trainers.mnist.training import train_mnist

preload()


def main() -> None:
    run(Mnist, train_mnist)
