"""The sidecar that takes a pod's history and artifacts to the store. Its agent opens the pod's files for it."""
