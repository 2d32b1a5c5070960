"""Training and evaluating a click-through-rate model on each rank's share of the rows."""
