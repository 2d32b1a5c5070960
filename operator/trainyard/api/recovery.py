"""The parts of a spec that say how a job lives through faults."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from trainyard.api.model import Location, Model

MAX_SECONDS = 2**31 - 1
ModuleName = Annotated[str, StringConstraints(max_length=253, pattern=r"^[^-./\s,][^/\s,]*$")]


class Checkpoint(Model):
    """Where and how often the built-in trainers, and scripts that use trainyard_checkpoint, save their state."""

    uri: Location
    """A folder on S3, on HDFS or on a volume that every node mounts. Programs see it as TRAINYARD_CHECKPOINT_URI."""
    every_steps: int | None = Field(None, ge=1)
    """Save after this many steps."""
    every_seconds: int | None = Field(None, ge=1, le=MAX_SECONDS)
    """Save after this much time. Default: 300, unless everySteps is set."""
    keep: int = Field(3, ge=1, le=1000)
    """How many checkpoints stay."""
    resume: Literal["Matching", "Any"] = "Matching"
    """Which checkpoint of another job to go on from: one with the same model, data and parameters, or any that fits."""
    automatic: bool | None = None
    """Make an unedited transformers or Lightning Trainer save, resume and report, and keep its output folder."""
    memory: bool | None = None
    """Also keep snapshots in the pods' memory, so that a fault costs about one step. Default: true."""


class Restart(Model):
    """What happens after a fault."""

    max_failures: int = Field(3, ge=0, le=1_000_000)
    """Failures of the program to restart after, counted since the last checkpoint or snapshot at a later step.
    Evictions, preemptions, lost nodes and suspensions do not count."""
    in_place: bool = True
    """Restart the ranks inside their pods. If false, every attempt gets new pods."""
    preload: list[ModuleName] | None = Field(None, max_length=64)
    """Modules that each pod imports once, so that a restart need not: torch, transformers.
    Default: what a built-in trainer needs, or the well-known modules that the first attempt has imported."""
    fatal_exit_codes: list[Annotated[int, Field(ge=1, le=255)]] | None = Field(None, max_length=255)
    """Exit codes that fail the job at once. Death by a signal counts as 128 plus its number."""
    hold_seconds: int | None = Field(None, ge=0, le=MAX_SECONDS)
    """Keep the pods, and their GPUs, this long before the job fails for good, so that trainyard shell can enter."""


class Timeouts(Model):
    """How long the job may wait, stall and run."""

    startup_seconds: int = Field(1800, ge=1, le=MAX_SECONDS)
    """The job fails if a pod is not ready this long after it was scheduled."""
    gang_seconds: int = Field(900, ge=1, le=MAX_SECONDS)
    """A group of which only a part has been scheduled for this long gives its pods back and tries later.
    Not under scheduling.queue or scheduling.gang."""
    grace_seconds: int = Field(120, ge=0, le=MAX_SECONDS)
    """Time to save between SIGTERM and SIGKILL."""
    active_seconds: int | None = Field(None, ge=1, le=MAX_SECONDS)
    """The job saves and fails after this long, not counting suspension or time in a queue."""
    progress_seconds: int | None = Field(None, ge=1, le=MAX_SECONDS)
    """The job is restarted if its reported step stands still for this long. Unset, 300 s only raise a warning."""
