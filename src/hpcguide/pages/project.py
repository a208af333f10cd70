"""A checkout of the site: its clusters, its pages, and their routes."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from hpcguide.clusters import Profile, load_profile
from hpcguide.errors import choices_hint
from hpcguide.pages.blocks import find_blocks
from hpcguide.pages.expand import Expander, PageError
from hpcguide.pages.functions import PAGE_FUNCTIONS
from hpcguide.pages.offers import PICKER_PAGE
from hpcguide.pages.routes import Page, PickerRoute, Route
from hpcguide.pages.rules import check_route
from hpcguide.pages.sharing import with_shared_runs

_BASELINE_GUIDE = '{% extends "docs/_guide/base.md" %}\n'
_THE_OTHERS = "..."
_FRONT_MATTER = re.compile(r"\A---\n(.*?\n)---\n", re.DOTALL)


class Project:
    """Pages are read on demand, so that a fault in one does not hold up work on another."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._docs = self.root / "docs"
        own = {path: load_profile(path) for path in sorted(self.root.glob("clusters/*.toml"))}
        self.clusters = {profile.name: profile for profile in own.values()}
        self._profile_files = {f"clusters/{each.name}/index.md": path for path, each in own.items()}
        for guide in sorted(self._docs.glob("clusters/*/index.md")):
            if guide.parent.name not in self.clusters:
                self.clusters[guide.parent.name] = load_profile(guide.parent.name)
        self._guides = {f"clusters/{name}/index.md": name for name in self.clusters}
        self._expander = Expander(self.root, PAGE_FUNCTIONS, list(self.clusters.values()))
        self._routes: dict[str, list[Route]] = {}
        self._pages: dict[str, Page] = {}

    @functools.cached_property
    def page_names(self) -> list[str]:
        """Guides first. Folders that start with _ hold parts of pages."""
        files = (path.relative_to(self._docs) for path in sorted(self._docs.rglob("*.md")))
        written = [path.as_posix() for path in files if not path.parts[0].startswith("_")]
        return list(dict.fromkeys([*self._guides, *written]))

    def source_of(self, name: str) -> Path:
        """A page's file, or the profile of a guide that has none."""
        return path if (path := self._docs / name).exists() else self._profile_files[name]

    def page(self, name: str) -> Page:
        if name not in self._pages:
            self._pages[name] = self._read(name)
        return self._pages[name]

    def routes(self, name: str) -> list[Route]:
        if name not in self._routes:
            routes = list(self._routes_of(self.page(name)))
            for route in routes if name != PICKER_PAGE else ():
                check_route(route)
            self._routes[name] = routes
        return self._routes[name]

    def _routes_of(self, page: Page) -> Iterator[Route]:
        if page.name == PICKER_PAGE:
            yield from (PickerRoute(page, profile) for profile in self.clusters.values())
        elif not page.clusters:
            yield Route(page, None)
        elif page.is_guide:
            yield Route(page, page.clusters[0])
        else:
            guides = (self.routes(f"clusters/{each.name}/index.md")[0] for each in page.clusters)
            yield from with_shared_runs([Route(page, guide.profile, guide) for guide in guides])

    def _read(self, name: str) -> Page:
        path, source_name = self._docs / name, f"docs/{name}"
        try:
            source = path.read_text(encoding="utf-8-sig") if path.exists() else _BASELINE_GUIDE
            front = _FRONT_MATTER.match(source)
            settings = (front and yaml.safe_load(front[1])) or {}
        except (UnicodeDecodeError, yaml.YAMLError) as error:
            raise PageError(f"{source_name}:1: not UTF-8, or bad front matter: {error}") from None
        if front:  # Blank lines keep the numbering.
            source = "\n" * front[0].count("\n") + source[front.end() :]
        if name in self._guides:
            clusters: tuple[Profile, ...] = (self.clusters[self._guides[name]],)
            lines = self._expander.expand(source_name, source, clusters, cluster=clusters[0])
        else:
            clusters = self._offered_for(settings.get("clusters", []), source_name)
            if condition := settings.get("where"):
                holds = functools.partial(self._expander.holds, condition, source_name)
                clusters = tuple(filter(holds, clusters))
            lines = self._expander.expand(source_name, source, clusters)
        return Page(name, clusters, name in self._guides, lines, find_blocks(lines, source_name))

    def _offered_for(self, names: Any, source_name: str) -> tuple[Profile, ...]:
        if not isinstance(names, list):
            raise PageError(f"{source_name}:1: write clusters as a list, as in [killarney].")
        if _THE_OTHERS in names:
            others = (name for name, each in self.clusters.items() if each.defaults.how_to_pages)
            named = [name for name in names if name != _THE_OTHERS]
            names = [*named, *sorted(name for name in others if name not in named)]
        for name in names:
            if name not in self.clusters:
                hint = choices_hint(str(name), self.clusters)
                raise PageError(f"{source_name}:1: there is no guide for {name!r}. {hint}")
        return tuple(self.clusters[name] for name in names)
