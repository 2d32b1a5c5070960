"""Packing a folder as a job's code, and keeping the archive on S3."""
