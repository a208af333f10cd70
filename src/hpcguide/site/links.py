"""Links in a page. MkDocs builds one handbook at a time, so it cannot make those that leave it."""

import posixpath
import re
from collections.abc import Collection

from mkdocs.utils import get_relative_url

from hpcguide.pages.expand import PageError
from hpcguide.pages.routes import Page

_LINK = re.compile(r"(?<=\]\()(?![\w+-]+:)[^)#\s]+\.(?:md|ipynb)(?=[)#])")
# MkDocs takes this for another site's address, and leaves it alone.
_OUTSIDE = re.compile(r"(?<=[(\"])from-the-top:([^)#\"]+)")


def resolved(markdown: str, page: Page, inside: Collection[str], outside: Collection[str]) -> str:
    """A link leads to a page of this build if there is one, and otherwise to one of the site."""

    def resolve(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join("/", posixpath.dirname(page.address), link[0]))[
            1:
        ]
        if target in inside:
            return get_relative_url(target, page.address)
        if target in outside:
            return f"from-the-top:{target}"
        origin = next(
            (line.origin for line in page.lines if f"]({link[0]}" in line.text), page.name
        )
        raise PageError(f"{origin}: there is no page {target}. In a part, start a link with /.")

    return _LINK.sub(resolve, markdown)


def url_of(address: str) -> str:
    return f"{posixpath.splitext(address)[0]}/".removesuffix("index/")


def with_top(text: str, top: str, *, as_sources: bool = False) -> str:
    """Finish the links that lead outside. `top` leads from this page to the site's front door."""
    return _OUTSIDE.sub(lambda link: top + (link[1] if as_sources else url_of(link[1])), text)
