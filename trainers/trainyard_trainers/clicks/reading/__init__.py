"""Finding, checking and decoding Parquet files of clicks, for `open_dataset`."""
