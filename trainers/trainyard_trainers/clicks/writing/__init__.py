"""Writing click data, for the commands `generate` and `criteo`."""
