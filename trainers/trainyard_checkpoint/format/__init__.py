"""The stored form of a checkpoint: its folder's name, its manifest and its JSON trees. Nothing here needs torch."""
