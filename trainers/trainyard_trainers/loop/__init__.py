"""The training loop that the trainers share, with their start, their ranks and their output."""
