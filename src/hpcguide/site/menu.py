"""A handbook's menu: `handbook_nav` of mkdocs.yml, fitted to the pages that it has."""

from collections.abc import Collection
from posixpath import dirname
from typing import Any


def fitted(nav: list[Any], pages: Collection[str]) -> list[Any]:
    """A page that `nav` lacks joins the first section with pages of its folder."""
    sections = [listed for each in nav if isinstance(each, dict) for listed in each.values()]
    for address in (a for a in pages if not any(a in listed for listed in (nav, *sections))):
        next((s for s in sections if dirname(s[0]) == dirname(address)), nav).append(address)
    for listed in (*sections, nav):
        listed[:] = [each for each in listed if isinstance(each, dict) or each in pages]
    return [each for each in nav if isinstance(each, str) or any(each.values())]
