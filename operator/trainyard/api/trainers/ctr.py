"""Parameters of the click-through-rate trainers, dlrm and dcn."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from trainyard.api.model import Location, Model
from trainyard.api.size import ONE_BATCH_SIZE
from trainyard.api.trainers.slots import DCN_SLOT_SIZES, DLRM_SLOT_SIZES

SlotSizes = Annotated[list[Annotated[int, Field(ge=1, le=2**31 - 1)]], Field(min_length=1, max_length=256)]
Widths = Annotated[list[Annotated[int, Field(ge=1, le=65_536)]], Field(max_length=16)]
EmbeddingWidth = Annotated[int, Field(ge=4, le=1024, multiple_of=4)]  # what FBGEMM's kernels take
Rate = Annotated[float, Field(gt=0, le=1e15)]
Steps = Annotated[int, Field(ge=0, le=2**53)]


class Ctr(Model):
    """What dlrm and dcn have in common. Each sets its own defaults."""

    rules: ClassVar[dict[str, str]] = ONE_BATCH_SIZE
    default_steps: ClassVar[int | None] = None
    """The length of a run with neither epochs nor maxSteps. None is one epoch."""

    data: Location
    """The training rows: a HugeCTR file list, a folder of Parquet files, or one such file."""
    eval_data: Location | None = None
    """The evaluation rows, in the same forms. Default: the training rows, with a warning."""
    output: Location | None = None
    """The folder for HugeCTR's model files. Default: checkpoint.uri."""
    snapshot_prefix: str | None = Field(None, max_length=100, pattern=r"^[A-Za-z0-9_.-]*$")
    """What each model file's name begins with. The rest follows with no separator."""
    initial_weights: Location | None = None
    """A _dense_<step>.model to start from, with its 0_sparse_<step>.model beside it; or a folder, for its latest."""
    epochs: int | None = Field(None, ge=1, le=1_000_000)
    """Passes over the training data. With maxSteps too, the run ends at whichever comes first."""
    max_steps: int | None = Field(None, ge=1, le=2**53)
    """Optimizer steps, over which the data repeats. With neither length, dlrm takes 2,020 steps and dcn one epoch."""
    batch_size: int | None = Field(None, ge=1, le=1_000_000)
    """Rows in each rank's batch. Default: a share of globalBatchSize."""
    global_batch_size: int | None = Field(None, ge=1, le=100_000_000)
    """Rows in each step, however many ranks share them. Default: 1,024, unless batchSize is set."""
    embedding_learning_rate: Rate | None = None
    """SGD's learning rate for the tables. Short runs gain from a much higher one. Default: learningRate."""
    max_eval_batches: int = Field(1280, ge=1, le=2**31 - 1)
    """An evaluation reads at most this many global batches, from the first row on."""
    precision: Literal["auto", "fp32", "bf16"] = "fp32"
    """The dense layers' arithmetic. auto is bf16 where the hardware has it. Weights are always fp32."""
    seed: int = Field(0, ge=0, le=2**31 - 1)
    """Fixes the first weights and dropout, whatever the number of ranks."""


class Dlrm(Ctr):
    """DLRM: embedding tables, a bottom network, a dot interaction and a top network. For MovieLens, see movielens."""

    default_steps: ClassVar[int | None] = 2020

    slot_sizes: SlotSizes = Field(list(DLRM_SLOT_SIZES))
    """The number of keys of each categorical column, in the columns' order."""
    embedding_width: EmbeddingWidth = 128
    """The width of every table and of the bottom network's output. A multiple of 4."""
    bottom_layers: Widths = Field([512, 256])
    """The widths of the bottom network's hidden layers."""
    top_layers: Widths = Field([1024, 1024, 512, 256])
    """The widths of the top network's hidden layers."""
    learning_rate: Rate = 0.01
    """SGD's learning rate."""
    display_every: Steps = 200
    """Steps between lines in the log. With 0, only the last step has one."""
    eval_every: Steps = 1000
    """Steps between evaluations. With 0, only the final model is evaluated."""
    snapshot_every: Steps = 2000
    """Steps between sets of model files. With 0, only the final model is written."""


class Dcn(Ctr):
    """Deep & Cross Network: embedding tables, then cross layers beside a deep network."""

    slot_sizes: SlotSizes = Field(list(DCN_SLOT_SIZES))
    """The number of keys of each categorical column, in the columns' order."""
    embedding_width: EmbeddingWidth = 16
    """The width of every table. A multiple of 4."""
    cross_layers: int = Field(6, ge=0, le=64)
    """The number of cross layers."""
    deep_layers: Widths = Field([1024], min_length=1)
    """The widths of the deep network's layers."""
    dropout: float = Field(0.5, ge=0, lt=1)
    """The share of each deep layer's activations that is dropped in training."""
    learning_rate: Rate = 0.001
    """SGD's learning rate."""
    display_every: Steps = 100
    """Steps between lines in the log. With 0, only the last step has one."""
    eval_every: Steps = 500
    """Steps between evaluations. With 0, only the final model is evaluated."""
    snapshot_every: Steps = 0
    """Steps between sets of model files. With 0, only the final model is written."""
