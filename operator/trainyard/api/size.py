"""The part of a spec that lets a job train on fewer nodes than it wants."""

from typing import ClassVar

from pydantic import Field

from trainyard.api.model import Model

MAX_NODES = 4096
ONE_BATCH_SIZE = {"!(has(self.batchSize) && has(self.globalBatchSize))": "give either batchSize or globalBatchSize"}
"""The rule for a trainer whose batch is given for one rank or for all."""


class Elastic(Model):
    """Lets the job train on any number of nodes from minNodes to nodes, which may then be edited at any time."""

    rules: ClassVar[dict[str, str]] = {
        "!has(self.multipleOf) || self.minNodes % self.multipleOf == 0": "minNodes must be a multiple of multipleOf"
    }

    min_nodes: int = Field(ge=1, le=MAX_NODES)
    """The fewest nodes that the job trains on. With fewer, it waits."""
    multiple_of: int | None = Field(None, ge=1, le=MAX_NODES)
    """The job trains only on multiples of this many nodes. Default: 1."""
