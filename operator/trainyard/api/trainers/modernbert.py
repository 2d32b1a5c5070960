"""Parameters of the modernbert trainer."""

from typing import ClassVar, Literal

from pydantic import Field

from trainyard.api.model import Location, Model


class Modernbert(Model):
    """Continued masked-language-model training of ModernBERT."""

    rules: ClassVar[dict[str, str]] = {
        "!has(self.globalBatchSize) || self.accumulationSteps == 1": "give either accumulationSteps or globalBatchSize"
    }

    model: Location = "answerdotai/ModernBERT-base"
    """A Hugging Face hub name, or the folder or storage prefix of a model and its tokenizer in that format."""
    data: Location
    """Parquet, JSON Lines, CSV or TSV: a file, a folder of files, or a folder with train, eval and test splits."""
    eval_data: Location | None = None
    """The file or folder that is evaluated after each epoch. Default: the eval split in data, or its last rows."""
    test_data: Location | None = None
    """The file or folder that is evaluated once, at the end. Default: the test split in data, if it has one."""
    text_column: str = Field("text", min_length=1, max_length=256)
    """The column of the texts. Data that lacks it must be tokenised already, in a column input_ids."""
    output: Location | None = None
    """Where the folders model and tensorboard are written. Default: checkpoint.uri."""
    initial_weights: Location | None = None
    """A folder in Hugging Face format whose weights replace those of model."""
    epochs: int = Field(3, ge=1, le=1_000_000)
    """Passes over the training data."""
    max_steps: int | None = Field(None, ge=1)
    """Stop after this many optimizer steps, even in mid-epoch."""
    batch_size: int = Field(1, ge=1, le=1_000_000)
    """Rows in each rank's micro-batch."""
    accumulation_steps: int = Field(1, ge=1, le=1_000_000)
    """Micro-batches whose gradients make one optimizer step."""
    global_batch_size: int | None = Field(None, ge=1, le=100_000_000)
    """Rows in each step, however many ranks share them. It takes the place of accumulationSteps."""
    max_length: int = Field(8192, ge=4, le=8192)
    """Rows are cut to this many tokens, or to the model's context if that is shorter. They are not padded to it."""
    mask_probability: float = Field(0.15, gt=0, le=1)
    """The share of each row's tokens that is predicted."""
    learning_rate: float = Field(2e-5, gt=0, le=1e15)
    """AdamW's highest learning rate. After the warm-up, it falls in a straight line to zero."""
    warmup_steps: int = Field(100, ge=0, le=2**31 - 1)
    """Steps over which the learning rate rises."""
    weight_decay: float = Field(0, ge=0, le=1)
    """AdamW's weight decay, which spares biases and norms."""
    max_gradient_norm: float = Field(1, ge=0, le=1e15)
    """Gradients are scaled down to this norm. 0 leaves them alone."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """The type of matrix products; weights stay fp32. auto is bf16 where the hardware has it."""
    seed: int = Field(0, ge=0, le=2**31 - 1)
    """Fixes the order of the data, the training masks and dropout."""
