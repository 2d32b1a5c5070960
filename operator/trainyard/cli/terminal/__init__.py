"""Rendering results, remarks and views for a terminal or a pipe."""
