"""The pure core. `reconcile.py` turns an observation of one job into a plan, and does no I/O."""
