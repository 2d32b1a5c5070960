"""The four stages of an attempt, each with the decisions that lead out of it."""
