"""What the uploader knows of the pod's files. It is kept in a file too, since the kubelet may restart the uploader."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from trainyard_store.file_sets import Entry
from trainyard_uploader.artifacts.tree import Stat

FILE = "ledger.json"


class Version(NamedTuple):
    """A state of one path, with its content in the store if it has any there."""

    stat: Stat
    entry: Entry | None = None


@dataclass(slots=True)
class Ledger:
    attempt: int = 0
    """The attempt for which the artifacts have been put in place."""
    node: int | None = None
    """The node rank that the attempt was begun with. It can change until the ranks start."""
    original: dict[str, Version] = field(default_factory=dict)
    """What was there before any attempt wrote: from the code, the image or artifacts.from."""
    published: dict[str, Version] = field(default_factory=dict)
    """The files as of the last set. The node's changes are their differences from this."""
    offered_in: int = 0
    offered: dict[str, Version] = field(default_factory=dict)
    """The files as of the node's last yes. They become the published ones if that round's set is recorded."""

    @classmethod
    def load(cls, folder: Path) -> "Ledger":
        try:
            return ADAPTER.validate_json((folder / FILE).read_bytes())
        except (FileNotFoundError, ValidationError):
            return cls()

    def save(self, folder: Path) -> None:
        draft = folder / f"{FILE}.new"
        draft.write_bytes(ADAPTER.dump_json(self))
        draft.replace(folder / FILE)


ADAPTER = TypeAdapter(Ledger)
