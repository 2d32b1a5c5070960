"""All that the controller knows about Ray. The stages reach it only through the Runtime interface."""
