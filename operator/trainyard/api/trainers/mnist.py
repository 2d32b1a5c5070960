"""Parameters of the mnist trainer."""

from typing import ClassVar, Literal

from pydantic import Field

from trainyard.api.model import Location, Model
from trainyard.api.size import ONE_BATCH_SIZE


class Mnist(Model):
    """A small convolutional network that classifies handwritten digits."""

    rules: ClassVar[dict[str, str]] = ONE_BATCH_SIZE

    data: Location
    """The folder, S3 prefix or HTTPS address that holds MNIST's IDX files, gzipped or not."""
    eval_data: Location | None = None
    """Where the t10k files are. Default: beside the training files."""
    output: Location | None = None
    """Where checkpoint-<epoch>.pth.tar is written. Default: checkpoint.uri."""
    initial_weights: Location | None = None
    """A checkpoint-<epoch>.pth.tar to start from."""
    epochs: int = Field(3, ge=1, le=1_000_000)
    """Passes over the training data."""
    max_steps: int | None = Field(None, ge=1)
    """Stop after this many optimizer steps, even in mid-epoch."""
    batch_size: int | None = Field(None, ge=1, le=1_000_000)
    """Rows in each rank's batch. Default: a share of globalBatchSize."""
    global_batch_size: int | None = Field(None, ge=1, le=100_000_000)
    """Rows in each step, however many ranks share them. Default: 64, unless batchSize is set."""
    learning_rate: float = Field(0.01, gt=0, le=1e15)
    """SGD's learning rate. It falls to zero over the second half of the run."""
    momentum: float = Field(0.95, ge=0, lt=1)
    """SGD's Nesterov momentum."""
    dropout: float = Field(0.5, ge=0, lt=1)
    """The share of activations dropped in training."""
    precision: Literal["auto", "fp32", "bf16"] = "fp32"
    """The type of convolutions and matrix products; weights stay fp32. auto is bf16 where the hardware has it."""
    seed: int = Field(0, ge=0, le=2**31 - 1)
    """Fixes the first weights, the order of the data and dropout."""
