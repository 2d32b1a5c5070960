"""The stored form of a job's history and artifacts, for the uploader and the client. docs/store-format.md has it."""
