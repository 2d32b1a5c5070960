"""Elastic jobs and spares: which members have a rank, when the size changes, and how the others are kept ready."""
