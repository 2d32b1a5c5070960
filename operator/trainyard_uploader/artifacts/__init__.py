"""Watching a pod's artifacts, uploading their changes, committing sets, and going back to the last one."""
