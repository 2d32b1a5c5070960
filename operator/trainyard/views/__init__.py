"""Explanations, timelines and tables as plain data, which the command or a page can render."""
