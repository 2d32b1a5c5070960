import re
from urllib.parse import unquote, urlsplit

from tests.docs.pages import PAGES, ROOT, anchors, blocks, links, spans

REPOSITORY_PATH = re.compile(
    r"(?<![\w/.:$-])(?:benchmarks|charts|crds|docs|examples|hack|tests|\.ci|\.github)/[\w./*-]+"
)


def target(link):
    path = unquote(urlsplit(link.text).path)
    return (link.page.parent / path).resolve() if path else link.page


def resolves(link):
    anchor = unquote(urlsplit(link.text).fragment)
    return target(link).exists() and (not anchor or anchor in anchors(target(link)))


def test_relative_links_and_their_anchors_resolve():
    relative = [link for link in links() if not urlsplit(link.text).scheme]
    assert relative
    assert not [f"{link} {link.text}" for link in relative if not resolves(link)]


def test_the_readmes_lists_reach_every_page():
    readme, *pages = PAGES
    start = readme.read_text().splitlines().index("## Start here")
    assert not set(pages) - {target(link) for link in links() if link.page == readme and link.line > start}


def test_the_files_that_are_named_exist():
    named = [(piece, path) for piece in spans() + blocks("sh") for path in REPOSITORY_PATH.findall(piece.text)]
    assert named
    assert not [f"{piece} {path}" for piece, path in named if not any(ROOT.glob(path.rstrip("/.")))]
