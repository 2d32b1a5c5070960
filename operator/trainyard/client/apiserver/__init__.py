"""Talking to the Kubernetes API server: the kubeconfig, requests, watches and refusals."""
