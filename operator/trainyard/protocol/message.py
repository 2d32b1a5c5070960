"""The base of reports and orders."""

from pydantic import ConfigDict

from trainyard.api.model import Record


class Message(Record):
    """A record that ignores unknown fields, since the other side may be of a later release."""

    model_config = ConfigDict(extra="ignore")
