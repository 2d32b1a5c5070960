"""Turns what the pod's processes say about their progress into fields of the agent's report."""
