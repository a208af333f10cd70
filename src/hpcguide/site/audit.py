"""Hold a built page against its blocks: the same ones, in the same order, with the same text."""

from itertools import zip_longest

from selectolax.lexbor import LexborHTMLParser

from hpcguide.pages.expand import PageError
from hpcguide.pages.routes import Page
from hpcguide.pages.saving import pasted
from hpcguide.site.blocks import PLACEHOLDER


def audit_page(html: str, page: Page) -> None:
    document = LexborHTMLParser(html)
    if code := document.css_first("pre:not([data-evidence] pre)"):
        raise PageError(
            f"{_origin_of(code.text(), page)}: this shows as a code block, but is none "
            "that the runner knows. Put it in a fence that says where it is typed."
        )
    for block, shown in zip_longest(page.blocks, document.css("pre")):
        if block is None:
            raise PageError(f"docs/{page.name}: a badge is written by hand. Use a fenced block.")
        if shown is None or shown.text() != pasted(block):
            raise PageError(
                f"{block.origin}: the built page does not show this block. "
                "Is it inside a comment or raw HTML, or indented too far?"
            )


def _origin_of(code: str, page: Page) -> str:
    first = code.strip().partition("\n")[0]
    if first.startswith(PLACEHOLDER):  # A fence indented so far that it became plain code.
        return page.blocks[int(first.removeprefix(PLACEHOLDER))].origin
    origins = (line.origin for line in page.lines if first in line.text)
    return next(origins, f"docs/{page.name}")
