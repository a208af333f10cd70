"""What one run of MkDocs builds: a handbook, the front door with the manuals, or a lone handbook
with the manuals.
"""

import functools
import pickle
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from posixpath import splitext

from hpcguide.evidence.proofs import Evidence
from hpcguide.pages.project import Project
from hpcguide.pages.routes import FIRST_PAGE, Page, Route
from hpcguide.pages.scope import slot
from hpcguide.site.address import with_address
from hpcguide.site.audit import audit_page
from hpcguide.site.blocks import with_blocks, with_fences, with_placeholders
from hpcguide.site.commands import command_reference
from hpcguide.site.forms import forms
from hpcguide.site.inline import with_messages_in_headings, with_unbroken_options
from hpcguide.site.links import resolved, url_of, with_top
from hpcguide.site.live import live_badges, live_runs
from hpcguide.site.llms import llms_files, title_of
from hpcguide.site.markup import render
from hpcguide.site.notebook import notebooks_of, with_notebook
from hpcguide.site.own_names import with_own_names
from hpcguide.site.tally import tally_table

_INSTALL = "get-the-command.md"
_LINK_TO_COMMAND = f"\n\n*This page names the `hpcguide` command: [get it here](/{_INSTALL}).*\n"
_CALL = re.compile(r"`hpcguide`|hpcguide (new|check|why|net|lab|clusters?)\b")


class Book:
    def __init__(
        self, project: Project, cluster: str | None = None, *, inside: bool = False
    ) -> None:
        self.is_inside_another, cluster = inside, cluster or project.only_cluster
        self.project, self.profile = project, project.profile(cluster) if cluster else None
        self.folder = f"clusters/{cluster}/" if cluster and not project.only_cluster else ""
        routes = project.routes_of(cluster) + (project.routes_of(None) * bool(project.only_cluster))
        self.routes = {route.page.address: route for route in routes}
        self.notebooks = notebooks_of(project, self.routes.values())
        self.pages = {a: each.page for a, each in (self.routes | self.notebooks).items()}
        self.handbooks = (
            [] if cluster else [Book(project, name, inside=True) for name in project.clusters]
        )
        # At the top, each page that handbooks share has an address that any reader may be given.
        self.forwards: dict[str, list[tuple[Book, Page]]] = {}
        for book in self.handbooks:
            for address, page in book.pages.items():
                if address != FIRST_PAGE and address in project.sources.docs:
                    self.forwards.setdefault(f"{splitext(address)[0]}.md", []).append((book, page))
        self.markdown = functools.cache(self._markdown)
        self.copied_sources: set[Path] = set()

    def _markdown(self, address: str) -> str:
        """Each block is only a placeholder in it."""
        if address in self.forwards:
            title = title_of(self.forwards[address][0][1].text) or address
            return render("any-cluster.md", title=title, choices=self.forwards[address])
        text = with_placeholders(self.pages[address])
        text = _filled(text, "command_reference", command_reference)
        text = _filled(text, "blocks_by_level", lambda: tally_table(self.project))
        if self._lacks_link_to_command(self.pages[address]):
            text += _LINK_TO_COMMAND
        return resolved(text, self.pages[address], self.pages, self.project)

    def _lacks_link_to_command(self, page: Page) -> bool:
        has_one = page.address == _INSTALL or _INSTALL in page.text
        return _INSTALL in self.project.page_names and not has_one and bool(_CALL.search(page.text))

    def html(self, address: str, html: str) -> str:
        top = "../" * (self.folder + url_of(address)).count("/")
        if address in self.routes:
            html = self._with_evidence(html, self.routes[address], f"{top}badges/")
        elif address in self.notebooks:
            html = with_notebook(html, self.notebooks[address], f"{top}badges/")
        return with_top(self._switch(address) + html if self.profile else html, top)

    def _with_evidence(self, html: str, route: Route, badges: str) -> str:
        evidence = Evidence(self.project.root)
        proofs = evidence.proofs(route)
        html = with_own_names(with_messages_in_headings(html), self.profile)
        html = with_unbroken_options(html)
        html = with_blocks(html, route, proofs, live_badges(self.project, route), badges)
        if self.profile:
            for name, make in forms(self.profile, self.routes.values(), evidence, badges).items():
                html = _filled(html, name, make)
        html = _filled(html, "live_runs", lambda: live_runs(self.project, self.profile, badges))
        audit_page(html, route.page)
        return html

    def _switch(self, address: str) -> str:
        """Links to the same page of each other handbook, or else to its first page."""
        needed = self.notebooks[address].run_on if address in self.notebooks else address
        others = [
            (each, address if needed in self.project.handbook(name) else FIRST_PAGE)
            for name, each in self.project.clusters.items()
        ]
        is_alone = bool(self.project.only_cluster)
        return render(
            "switch.html", own=self.profile, others=others, address=address, is_alone=is_alone
        )

    def other_files(self, name: str, summary: str, site: str | None) -> Iterator[tuple[str, bytes]]:
        """The path and content of all that is built besides the pages."""
        texts = {address: self.markdown(address) for address in (*self.routes, *self.forwards)}
        for address, text in texts.items():
            text = with_top(text, "../" * (self.folder + address).count("/"), as_sources=True)
            texts[address] = with_fences(text, self.pages.get(address))
        for path, text in llms_files(name, summary, texts):
            yield path, with_address(text, site).encode()
        if self.profile:  # For hpcguide.browser.
            yield "profile.pickle", pickle.dumps(self.profile)
        for file in self.copied_sources:
            yield f"source/{self.project.sources.relative(file)}.txt", file.read_bytes()

    def edit_url(self, page: Page, pattern: str | None) -> str:
        """Where the site's repository is unknown or lacks the page, the link leads to a copy."""
        file = self.project.source_of(page.name)
        path = self.project.sources.relative(file)
        if pattern and self.project.sources.is_own(file):
            return pattern.format(path=path, line=1)
        self.copied_sources.add(file)
        return f"{'../' * url_of(page.address).count('/')}source/{path}.txt"


def _filled(text: str, name: str, make: Callable[[], str]) -> str:
    return text.replace(slot(name), make()) if slot(name) in text else text
