"""The part of a spec that names the files which outlive a job's pods."""

from typing import Annotated

from pydantic import Field, StringConstraints

from trainyard.api.model import Location, Model, cel
from trainyard.api.recovery import MAX_SECONDS

ArtifactPath = Annotated[
    str,
    StringConstraints(min_length=1, max_length=512),
    Field(
        json_schema_extra=cel(
            {
                "!self.matches('(^|/)[.][.](/|$)|^[./]*$|://')": (
                    "name a folder or a file in the pod, such as out or /tmp/model.pt: "
                    "not the whole working directory, and with no '..'"
                )
            }
        )
    ),
]


class ResumeArguments(Model):
    """Arguments that tell the program to go on from its own files."""

    when: ArtifactPath
    """A file or folder. The arguments are added to each attempt that starts with it in place."""
    args: list[str] = Field(min_length=1, max_length=64)
    """The arguments, which go after the job's own."""


class Artifacts(Model):
    """Files that outlive the pods. They go to the job's store as the program writes them, and are put back on every
    node before each attempt."""

    paths: list[ArtifactPath] | None = Field(None, min_length=1, max_length=32)
    """Folders or files, absolute or relative to the working directory."""
    resume: ResumeArguments | None = None
    from_: Location | None = Field(None, alias="from")
    """Another job whose artifacts this one starts from: its name if it has the same store, or its status.store."""
    quiet_seconds: int | None = Field(None, ge=1, le=3600)
    """The files count as a whole set once none has changed for this long. Make it longer than any pause within one
    of the program's checkpoints. Default: 5."""
    wait_seconds: int | None = Field(None, ge=1, le=MAX_SECONDS)
    """If the last upload keeps failing, the pods wait this long for the files to be copied out. Then the job fails.
    Default: 1800."""

    @property
    def quiet(self) -> int:
        return self.quiet_seconds or 5

    @property
    def wait(self) -> int:
        return self.wait_seconds or 1800
