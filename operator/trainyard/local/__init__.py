"""Runs a job on this machine with the operator's controller and agents. Processes stand in for pods."""

from trainyard.local.runner import run

__all__ = ["run"]
