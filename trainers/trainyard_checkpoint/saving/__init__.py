"""Saving a checkpoint: ranks agree on the step, copy their state, and write the copy while training goes on."""
