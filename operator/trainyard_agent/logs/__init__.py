"""Carries the processes' output, without its secrets, to the sinks: the pod's log and the pattern reader."""
