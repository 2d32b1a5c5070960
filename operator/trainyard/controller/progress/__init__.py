"""The status's account of steps, checkpoints and time."""
