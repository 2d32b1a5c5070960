"""One interface to files in a folder, on S3, on HDFS or on the web. Importing it loads no client, nor torch."""

from trainyard_checkpoint.storage.location import Location
from trainyard_checkpoint.storage.uris import locate

__all__ = ["Location", "locate"]
