"""A site: its clusters, their handbooks, and the pages outside those."""

import dataclasses
import functools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import jinja2

from hpcguide.clusters import Profile, load_profile
from hpcguide.errors import InputError, choices_hint
from hpcguide.lab.build import layer_names
from hpcguide.lab.seed import read_seeds
from hpcguide.pages.blocks import find_blocks
from hpcguide.pages.expand import Expander, PageError
from hpcguide.pages.front_matter import read_page
from hpcguide.pages.routes import FIRST_PAGE, Page, Route
from hpcguide.pages.rules import check_route
from hpcguide.pages.scope import scope_of_handbook, scope_of_site
from hpcguide.pages.sources import Sources, address_of
from hpcguide.pages.values import Cluster
from hpcguide.shipped import SHIPPED

PLAIN_FIRST_PAGE = "first-page.md"
_OUTSIDE_HANDBOOKS = re.compile(r"(index|badges|clusters/[^/]+)\.md$|(reference|maintaining)/")
# In `clusters:`, this stands for those whose profiles have how_to_pages.
_THE_OTHERS = "..."
_HOW_TO_FOLDERS = ("how-to/", "recipes/")


class Project:
    """A page's name is its source's path below docs/, and its address its path in a handbook.

    Pages are expanded on demand, so that a fault in one does not hold up work on another.
    `only` leaves the other clusters out.
    """

    def __init__(self, root: Path, only: Collection[str] = ()) -> None:
        self.root = root.resolve()
        self.sources = Sources(self.root)
        own = {path: load_profile(path) for path in sorted(self.root.glob("clusters/*.toml"))}
        self._profiles = {profile.name: profile for profile in own.values()}
        self.with_own_profile = set(self._profiles)
        self._profile_files = {_first_page(profile.name): path for path, profile in own.items()}
        first_pages = sorted(self.root.glob(f"docs/{_first_page('*')}"))
        self._known = list(dict.fromkeys([*self._profiles, *(p.parent.name for p in first_pages)]))
        self.clusters = {name: self.profile(name) for name in only or self._known}
        # Such a site has no front door: its top is the handbook.
        self.only_cluster = self._known[0] if len(self._known) == 1 else None
        self._seeds = read_seeds(self.root, self._known, self.profile)
        self._source = functools.cache(self._source_of)
        self._values = functools.cache(lambda cluster: Cluster(self.clusters[cluster]))
        self._expander = functools.cache(self._expander_for)
        self.handbook = functools.cache(self._handbook)
        self.route = functools.cache(self._route)

    @functools.cached_property
    def _files(self) -> dict[str, Path]:
        """Each page's file, by its name."""
        files = {
            name: file
            for name, file in self.sources.docs.items()
            if name.endswith(".md")
            if self.sources.is_own(file) or _folders_cluster(name) in (None, *self._known)
        }
        top = files.pop(FIRST_PAGE, None) if self.only_cluster else None
        # A lab's own docs/index.md is the first page. Ours is the front door, and is dropped.
        if top and not top.is_relative_to(SHIPPED / "docs"):
            files[_first_page(self._known[0])] = top
        return files

    @functools.cached_property
    def page_names(self) -> list[str]:
        """First pages first."""
        return list(dict.fromkeys([*map(_first_page, self.clusters), *sorted(self._files)]))

    @functools.cached_property
    def site_pages(self) -> list[str]:
        """Those outside the handbooks: the front door and the manuals."""
        return [name for name in self.page_names if not self._offered_for(name)]

    @functools.cached_property
    def addresses(self) -> set[str]:
        """All that a link may lead to, from the site's top."""
        found = set(self.site_pages)
        for cluster in self.clusters:
            for address, name in self.handbook(cluster).items():
                found |= {name, f"clusters/{cluster}/{address}"}
        return found

    def profile(self, name: str) -> Profile:
        if name not in self._known:
            raise InputError(f"There is no handbook {name!r}. {choices_hint(name, self._known)}")
        return self._profiles.get(name) or self._profiles.setdefault(name, load_profile(name))

    def source_of(self, name: str) -> Path:
        """A page's file, or the profile of a first page that has none."""
        return self._files.get(name) or self._profile_files[name]

    def clusters_of(self, name: str) -> list[str | None]:
        """Those whose handbooks have a page. Only None, for a page outside the handbooks."""
        if not self._offered_for(name):
            return [None]
        return [each for each in self.clusters if name in self.handbook(each).values()]

    def routes(self, name: str) -> list[Route]:
        return [self.route(name, cluster) for cluster in self.clusters_of(name)]

    def routes_of(self, cluster: str | None) -> list[Route]:
        names = self.handbook(cluster).values() if cluster else self.site_pages
        return [self.route(name, cluster) for name in names]

    def part_folders(self, cluster: str | None) -> list[str]:
        """Where an include is looked for, in order."""
        if not cluster:
            return ["docs/_parts"]
        original = self.sources.shipped_docs.get(name := _first_page(cluster))
        usual = read_page(original, str(original))[1].get("parts", []) if original else []
        shared = [*self._source(name)[1].get("parts", usual), *self._values(cluster).part_folders]
        own = f"docs/clusters/{cluster}/_parts"
        return [own, *(f"docs/_parts/{each}" for each in shared), "docs/_parts"]

    def gaps(self, cluster: str) -> Iterator[str]:
        """What a handbook lacks because its profile does, in a line for each page."""
        for name in (name for name in self.page_names if self._is_offered(name, cluster)):
            page, where = address_of(name), self._source(name)[1].get("where")
            if keys := self._missing(name, "needs", cluster):
                yield f"{page} is left out: it needs {', '.join(keys)} in the profile."
            elif not self._is_in(name, cluster):
                yield f"{page} is left out: `{where}` does not hold for this profile."
            elif keys := self._missing(name, "better_with", cluster):
                yield f"{page} does without {', '.join(keys)}, which the profile lacks."

    def _handbook(self, cluster: str) -> dict[str, str]:
        """Each page's name by its address.

        The site's own page replaces one of hpcguide's, and then a cluster's a shared one.
        """
        names = [name for name in self.page_names if self._is_in(name, cluster)]
        names.sort(key=lambda name: not _folders_cluster(name))
        found = dict.fromkeys(map(address_of, names), "")
        for name in sorted(names, key=lambda name: not self.sources.is_own(self.source_of(name))):
            found[address_of(name)] = found[address_of(name)] or name
        return found

    def _route(self, name: str, cluster: str | None) -> Route:
        (source, settings), origin = self._source(name), self._origin(name)
        lines = self._expander(cluster).expand(origin, source, page=settings)
        page = Page(name, address_of(name), settings, lines, find_blocks(lines, origin))
        profile = self.clusters[cluster] if cluster else None
        follows = cluster and page.address != FIRST_PAGE
        first = self.route(_first_page(cluster), cluster) if cluster and follows else None
        if "layer" in settings:
            _check_layer(origin, settings["layer"], follows=bool(follows))
        if first and page.blocks and not first.blocks and not self.sources.is_own(origin):
            raise PageError(
                f"{self._origin(first.page.name)}: the other pages start from what this first page "
                'sets up. Add the line {% include "first-steps.md" %}, or rename the file.'
            )
        route = Route(page, profile, first)
        # Only the site's own blocks can know of its seed, so hpcguide's keep their evidence.
        origins = (o.rpartition(":")[0] for b in route.blocks_so_far for o in b.line_origins)
        if cluster in self._seeds and any(map(self.sources.is_own, origins)):
            route = dataclasses.replace(route, seed=self._seeds[cluster])
        check_route(route)
        return route

    def _origin(self, name: str) -> str:
        return self.sources.shown(self._files[name]) if name in self._files else f"docs/{name}"

    def _source_of(self, name: str) -> tuple[str, dict[str, Any]]:
        if name not in self._files:
            return f'{{% include "{PLAIN_FIRST_PAGE}" %}}\n', {}
        return read_page(self._files[name], self._origin(name))

    def _expander_for(self, cluster: str | None) -> Expander:
        scope = (
            scope_of_handbook(self._values(cluster))
            if cluster
            else scope_of_site([*self.clusters.values()], self.site_pages)
        )
        return Expander(self.sources, self.part_folders(cluster), scope)

    def _offered_for(self, name: str) -> list[str]:
        if cluster := _folders_cluster(name):
            return [cluster]
        usual = [] if _OUTSIDE_HANDBOOKS.match(name) else "all"
        usual = [_THE_OTHERS] if name.startswith(_HOW_TO_FOLDERS) else usual
        names, origin = self._source(name)[1].get("clusters", usual), self._origin(name)
        if names != "all" and not isinstance(names, list):
            raise PageError(f"{origin}:1: write `clusters: all`, or a list of names in [ ].")
        for each in set(map(str, () if names == "all" else names)) - {_THE_OTHERS, *self._known}:
            hint = choices_hint(each, self._known)
            raise PageError(f"{origin}:1: there is no handbook {each!r}. {hint}")
        return self._known if names == "all" else names

    def _is_offered(self, name: str, cluster: str) -> bool:
        names, takes_all = self._offered_for(name), self.clusters[cluster].defaults.how_to_pages
        return cluster in names or (_THE_OTHERS in names and takes_all)

    def _is_in(self, name: str, cluster: str) -> bool:
        if name == _first_page(cluster):
            return True
        if not self._is_offered(name, cluster) or self._missing(name, "needs", cluster):
            return False
        if (condition := self._source(name)[1].get("where")) is None:
            return True
        expander = self._expander(cluster)
        try:
            return bool(expander.compile_expression(str(condition), False)())
        except (jinja2.TemplateError, TypeError) as error:
            reason = expander.explained(error)
            raise PageError(f"{self._origin(name)}:1: in `where`, {reason}") from None

    def _missing(self, name: str, setting: str, cluster: str) -> list[str]:
        """Of the profile's keys that a page's front matter lists, those that are not set."""
        keys = [str(key) for key in self._source(name)[1].get(setting, [])]
        try:
            return [key for key in keys if not _value_of(self.clusters[cluster], key)]
        except AttributeError as error:
            reason = f"a profile has no key {error.name!r}. See docs/reference/profiles.md."
            raise PageError(f"{self._origin(name)}:1: in `{setting}`, {reason}") from None


def _first_page(cluster: str) -> str:
    return f"clusters/{cluster}/{FIRST_PAGE}"


def _folders_cluster(name: str) -> str | None:
    return found[1] if (found := re.match(r"clusters/([^/]+)/", name)) else None


def _value_of(profile: Profile, key: str) -> object:
    value: object = profile
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else value and getattr(value, name)
    return value


def _check_layer(origin: str, layer: object, *, follows: bool) -> None:
    if layer not in layer_names():
        hint = choices_hint(str(layer), layer_names())
        raise PageError(f"{origin}:1: the lab has no layer {layer!r}. {hint}")
    if not follows:
        raise PageError(f"{origin}:1: only a handbook's page after the first can have a layer.")
