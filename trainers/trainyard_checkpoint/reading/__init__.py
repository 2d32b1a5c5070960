"""Reading checkpoints: resuming a run from one, and listing, loading or exporting them from outside."""
