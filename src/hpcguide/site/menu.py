"""A menu of mkdocs.yml, fitted to the pages that a handbook or the front door has."""

from collections.abc import Collection, Iterator
from posixpath import dirname
from typing import Any


def fitted(nav: list[Any], pages: Collection[str]) -> list[Any]:
    """A page that `nav` lacks joins the first section with pages of its folder, or comes last.

    One that is in no folder comes right after the first page.
    """
    unlisted = dict.fromkeys(pages)
    menu = list(_kept(nav, unlisted))
    sections = [s for each in menu if isinstance(each, dict) for s in each.values()]
    folders = {dirname(s[0]): s for s in reversed(sections) if _is_a_section(s)}
    for address in unlisted:
        if dirname(address):
            folders.get(dirname(address), menu).append(address)
    menu[1:1] = [address for address in unlisted if not dirname(address)]
    return menu


def _kept(entry: Any, unlisted: dict[str, None]) -> Iterator[Any]:
    """The entries that lead somewhere. Each page is taken out of `unlisted`, and so comes once."""
    if isinstance(entry, list):
        yield from (kept for each in entry for kept in _kept(each, unlisted))
    elif isinstance(entry, dict):
        for title, below in entry.items():
            if kept := list(_kept(below, unlisted)):
                yield {title: kept if isinstance(below, list) else kept[0]}
    elif entry in unlisted or "://" in str(entry):
        unlisted.pop(entry, None)
        yield entry


def _is_a_section(entry: Any) -> bool:
    return isinstance(entry, list) and isinstance(entry[0], str)
