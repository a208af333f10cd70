"""A site's mkdocs.yml, merged over hpcguide's."""

from collections.abc import Iterator
from typing import Any

from mergedeep import merge
from mkdocs.utils.yaml import yaml_load

from hpcguide.errors import InputError, guess
from hpcguide.pages.project import Project
from hpcguide.pages.sources import CONFIG, address_of
from hpcguide.shipped import SHIPPED

# MkDocs would heed these, and the pages and files that we make would not.
_HIDE = "List the pages under extra.hide_pages, or start their folder's name with _."
_INSTEAD = {
    "exclude_docs": _HIDE,
    "draft_docs": _HIDE,
    "docs_dir": "Keep the pages in docs/.",
    "site_dir": "The build empties its folder first, so that is always site/. Copy it afterwards.",
    "use_directory_urls": "Delete it: every page's address ends in a slash.",
    "nav": "Order a handbook's menu with `plugins: {hpcguide: {handbook_nav: [...]}}`.",
}


def settings_of(project: Project) -> dict[str, Any]:
    """As arguments for MkDocs's load_config."""
    settings: dict[str, Any] = {"docs_dir": str(SHIPPED / "docs")}
    for folder in reversed(project.sources.folders):
        with (folder / CONFIG).open("rb") as file:
            given = {key: value for key, value in yaml_load(file).items() if value is not None}
        for key in ("plugins", "markdown_extensions"):
            if isinstance(given.get(key), list):
                given[key] = dict(_named(given[key]))
        if isinstance(given.get("theme"), str):
            given["theme"] = {"name": given["theme"]}
        if folder != SHIPPED:
            _check(given, project)
        merge(settings, given)
    return settings


def _named(entries: list[Any]) -> Iterator[tuple[str, Any]]:
    """As a table, a list adds to ours. Each entry is a name, or a name with its settings."""
    for entry in entries:
        for name, below in (entry if isinstance(entry, dict) else {entry: None}).items():
            yield name, below or {}


def _check(given: dict[str, Any], project: Project) -> None:
    for key in (key for key in _INSTEAD if key in given):
        if key != "nav" or project.only_cluster:  # With several handbooks, it is the front door's.
            raise InputError(f"{CONFIG}: hpcguide cannot follow `{key}`. {_INSTEAD[key]}")
    ours = isinstance(given.get("plugins"), dict) and given["plugins"].get("hpcguide")
    known = {*map(address_of, (*project.sources.shipped_docs, *project.sources.own_docs))}
    for page in _pages_in(ours.get("handbook_nav") if isinstance(ours, dict) else None):
        if page not in known and "://" not in page:
            advice = f"{guess(page, known)}Give its path below docs/, or delete the entry."
            raise InputError(f"{CONFIG}: handbook_nav: there is no page {page!r}. {advice}")


def _pages_in(menu: Any) -> Iterator[str]:
    if isinstance(menu, dict | list):
        for entry in menu.values() if isinstance(menu, dict) else menu:
            yield from _pages_in(entry)
    elif menu:
        yield str(menu)
