"""Finding the splits, reading their texts, and caching their tokens."""
