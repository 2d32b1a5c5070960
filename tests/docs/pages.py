"""The README and the pages under docs/, as a Markdown reader sees them."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


class Piece(NamedTuple):
    page: Path
    line: int
    text: str
    language: str = ""

    def __str__(self):
        return f"{self.page.name}:{self.line}"


@functools.cache
def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def blocks(*languages):
    """Return the blocks of code in these languages, or all blocks."""
    found = [
        Piece(page, token.map[0] + 1, token.content, token.info.strip())
        for page in PAGES
        for token in _tokens(page)
        if token.type in ("fence", "code_block")
    ]
    return [block for block in found if not languages or block.language in languages]


def _inline(*kinds):
    for page in PAGES:
        for token in _tokens(page):
            yield from ((page, token.map[0] + 1, child) for child in token.children or () if child.type in kinds)


def spans():
    """Return every piece of text between backticks."""
    return [Piece(page, line, token.content) for page, line, token in _inline("code_inline")]


def links():
    found = _inline("link_open", "image")
    return [Piece(page, line, token.attrs.get("href") or token.attrs["src"]) for page, line, token in found]


def anchors(page):
    """Return the page's anchors, as GitHub makes them from the headings."""
    tokens, made = _tokens(page), []
    for heading in (tokens[at + 1] for at, token in enumerate(tokens) if token.type == "heading_open"):
        words = "".join(child.content for child in heading.children)
        made.append(re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-"))
    return {f"{name}-{count}" if count else name for name in made for count in range(made.count(name))}


def first_cells(page, heading):
    """Return the spans in the first column of the page's tables that have this heading."""
    tables = re.findall(rf"(?m)^\| {heading} \|.*\n((?:\|.*\n)+)", (ROOT / "docs" / f"{page}.md").read_text())
    return [span for row in "".join(tables).splitlines() for span in re.findall("`(.+?)`", row.split("|")[1])]


def snippet(page):
    """Return the page's one block of Python."""
    (block,) = (block for block in blocks("python") if block.page.stem == page)
    return block.text
