"""Reading Parquet, gzip and text from any storage. Nothing here imports torch."""
