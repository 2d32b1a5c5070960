"""The part of a spec that makes a job a warm cluster."""

from pydantic import Field

from trainyard.api.model import Model
from trainyard.api.recovery import MAX_SECONDS

DEFAULT_IDLE_SECONDS = 600


class Interactive(Model):
    """Makes the job a warm cluster, whose pods wait for calls from Python and for trainyard submit --on."""

    idle_seconds: int | None = Field(None, ge=1, le=MAX_SECONDS)
    """The job ends after this long without a call. Default: 600."""

    @property
    def idle_limit(self) -> int:
        return self.idle_seconds or DEFAULT_IDLE_SECONDS
