"""`hpcguide site build` and `serve`."""

import contextlib
import html
import logging
import os
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
from mkdocs.config import load_config
from mkdocs.exceptions import Abort, MkDocsException
from mkdocs.livereload import LiveReloadServer
from mkdocs.utils import write_file

from hpcguide.clusters.loader import is_known
from hpcguide.errors import HpcguideError, InputError
from hpcguide.evidence.proofs import Evidence
from hpcguide.pages import originals
from hpcguide.pages.project import Project
from hpcguide.pages.sources import CONFIG, command
from hpcguide.shipped import SHIPPED
from hpcguide.site.book import Book
from hpcguide.site.plugin import build_book
from hpcguide.site.settings import settings_of

_WATCHED = (CONFIG, "docs", "clusters", "evidence", "seed", "snippets", "src/hpcguide/clusters")
_MISTAKE = '<meta charset="utf-8"><body><h1>The site does not build</h1><p>{}</p></body>'
_LOG_FORMAT = "%(levelname)s: %(message)s"


def build(cluster: str | None) -> None:
    logging.basicConfig(level=logging.WARNING, format=_LOG_FORMAT)
    project = Project(Path.cwd())
    build_book(Book(project, cluster), "site", strict=True)
    originals.remember(project)
    for note in _notes(project, cluster):
        click.echo(note, err=True)
    click.echo("Built site/.", err=True)


def _notes(project: Project, only: str | None) -> Iterator[str]:
    """What the site's maintainer may want to mend."""
    evidence, sources = Evidence(project.root), project.sources
    for name in [only] if only else project.clusters:
        if project.root != SHIPPED and name not in project.with_own_profile:
            first = f"docs/clusters/{name}/index.md"
            yield f"{name}: clusters/ has no profile of it. To drop its handbook, delete {first}."
        if not is_known(project.clusters[name]):
            yield from (f"{name}: {gap}" for gap in project.gaps(name))
        routes = [route for route in project.routes_of(name) if route.blocks]
        if stale := sum(not evidence.is_current(route) for route in routes):
            run = f"{command(project.root, 'verify')} --changed"
            yield f"{name}: {stale} of {len(routes)} pages have stale blocks. Run `{run}`."
    if not only and project.root != SHIPPED:  # Ours also has parts for other labs' clusters.
        for file in sorted({*project.root.glob("docs/**/_parts/**/*.md")} - sources.included):
            reason = "Either its name is wrong, or another part of that name comes first."
            yield f"No page includes {sources.shown(file)}. {reason}"
    yield from originals.changes(project)


class _Preview:
    """The site in a folder of its own. After a mistake, each page shows that until it is mended."""

    def __init__(self, folder: str, cluster: str | None) -> None:
        self._folder, self._cluster = folder, cluster
        self._front_door: list[str] = []
        self._pages: list[Path] = []

    def build(self) -> Book:
        """An edit to the one handbook leaves the front door and the manuals as they are."""
        project = Project(Path.cwd(), [self._cluster] if self._cluster else ())
        front_door = [route.page.text for route in project.routes_of(None)]
        only = self._cluster if front_door == self._front_door else None
        build_book(book := Book(project, only), self._folder, strict=False)
        originals.remember(project)
        self._front_door, self._pages = front_door, list(Path(self._folder).rglob("index.html"))
        return book

    def follow_edit(self) -> None:
        try:
            self.build()
        except (HpcguideError, MkDocsException) as error:
            message = str(error.__context__ if isinstance(error, Abort) else error)
            click.echo(f"Error: {message}", err=True)
            self._front_door = []
            for page in self._pages:
                write_file(_MISTAKE.format(html.escape(message)).encode(), str(page))


def serve(cluster: str | None) -> None:
    logging.basicConfig(level=logging.WARNING, format=_LOG_FORMAT)
    with tempfile.TemporaryDirectory(prefix="hpcguide-site-") as folder:
        preview = _Preview(folder, cluster)
        book = preview.build()
        host, port = load_config(CONFIG, **settings_of(book.project)).dev_addr
        server = LiveReloadServer(preview.follow_edit, host, port, folder, polling_interval=0.2)
        for path in filter(Path.exists, map(Path, _WATCHED)):
            server.watch(str(path))
        below = f"clusters/{cluster}/" if cluster and not book.project.only_cluster else ""
        try:
            socket.create_server((host, port), family=server.address_family).close()
        except OSError as error:
            advice = f"Stop what uses it, or add `dev_addr: {host}:{port + 1}` to {CONFIG}."
            reason = os.strerror(error.errno or 0)
            raise InputError(f"Cannot serve on port {port}: {reason}. {advice}") from None
        click.echo(f"Read it at {server.url}{below}", err=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve()  # type: ignore[no-untyped-call]
        server.shutdown()
