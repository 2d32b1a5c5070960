"""Snapshots of the state in memory that outlives the ranks. docs/snapshots.md describes them."""
