"""Parsing numbers as spreadsheets write them. In a message, a ValueError's text follows the cell's value."""

import re

from trainyard_trainers.formats.text import PADDING

WHOLE = re.compile(r"([+-]?[0-9]{1,19})(?:[.,]0*)?")
GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,' \u2019\xa0\u202f])[0-9]{3}(?:\1[0-9]{3}){0,5}")
DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")
LARGEST_RATING = 3.4e38


def bare(cell: str) -> str:
    """Strip a cell's padding, and the marks that make a spreadsheet keep a number as text."""
    return cell.strip(PADDING).removeprefix("=").strip("\"'").strip(PADDING).replace("\u2212", "-")


def parse_id(cell: str) -> int:
    whole, grouped = WHOLE.fullmatch(cell), GROUPED.fullmatch(cell)
    if whole and grouped:
        raise ValueError(f"may be {whole[1]} or {whole[1]}000. Save the ids with no separator and no decimals")
    if grouped:
        number = int(cell.replace(grouped[1], ""))
    elif whole:
        number = int(whole[1])
    else:
        raise ValueError("is not a whole number. Correct it, or remove the row")
    if not -(2**63) <= number < 2**63:
        raise ValueError("does not fit in 64 bits. Number the ids again")
    return number


def parse_rating(cell: str) -> float:
    if not DECIMAL.fullmatch(cell) or abs(number := float(cell.replace(",", "."))) > LARGEST_RATING:
        raise ValueError("is not a number. Correct it, or remove the row")
    return number
