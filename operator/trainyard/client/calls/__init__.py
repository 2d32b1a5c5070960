"""Warm clusters: sending code and calls to pods that stay."""
