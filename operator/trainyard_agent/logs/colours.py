"""Removes a terminal's colour codes from output that is to be searched."""

import re

COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def without_colours(text: str) -> str:
    return COLOUR.sub("", text)
