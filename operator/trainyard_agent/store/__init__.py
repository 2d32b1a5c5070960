"""The agent's side of keeping history and artifacts. The uploader beside it does all that needs a storage client."""
