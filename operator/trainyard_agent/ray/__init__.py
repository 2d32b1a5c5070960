"""Starts a Ray node, tells its workers of an eviction, and reads their errors."""
