"""Finds out why a process failed, and where a hung one stands."""
