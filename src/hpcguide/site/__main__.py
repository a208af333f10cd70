"""`./nox -s docs` and `./nox -s serve`."""

import contextlib
import html
import logging
import tempfile
from pathlib import Path

import click
from mkdocs.config import load_config
from mkdocs.exceptions import Abort, MkDocsException
from mkdocs.livereload import LiveReloadServer
from mkdocs.utils import write_file

from hpcguide.errors import HpcguideError
from hpcguide.pages.project import Project
from hpcguide.site.book import Book
from hpcguide.site.plugin import build_book

_WATCHED = ("mkdocs.yml", "docs", "clusters", "evidence", "snippets", "src/hpcguide/clusters")
_MISTAKE = '<meta charset="utf-8"><body><h1>The site does not build</h1><p>{}</p></body>'


@click.command()
@click.argument("task", type=click.Choice(["build", "serve"]))
@click.argument("cluster", required=False)
def main(task: str, cluster: str | None) -> None:
    """Build the site into site/, strictly, or serve it. With CLUSTER, only that handbook."""
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s: %(message)s")
    try:
        if task == "serve":
            _serve(cluster)
        else:
            build_book(Book(Project(Path.cwd()), cluster), "site", strict=True)
    except HpcguideError as error:
        raise click.ClickException(str(error)) from None


class _Preview:
    """The site in a folder of its own. After a mistake, each page shows that until it is mended."""

    def __init__(self, folder: str, cluster: str | None) -> None:
        self._folder, self._cluster = folder, cluster
        self._front_door: list[str] = []
        self._pages: list[Path] = []

    def build(self) -> None:
        """An edit to the one handbook leaves the front door and the manuals as they are."""
        project = Project(Path.cwd(), [self._cluster] if self._cluster else ())
        front_door = [route.page.text for route in project.routes_of(None)]
        only = self._cluster if front_door == self._front_door else None
        build_book(Book(project, only), self._folder, strict=False)
        self._front_door, self._pages = front_door, list(Path(self._folder).rglob("index.html"))

    def follow_edit(self) -> None:
        try:
            self.build()
        except (HpcguideError, MkDocsException) as error:
            message = str(error.__context__ if isinstance(error, Abort) else error)
            click.echo(f"Error: {message}", err=True)
            self._front_door = []
            for page in self._pages:
                write_file(_MISTAKE.format(html.escape(message)).encode(), str(page))


def _serve(cluster: str | None) -> None:
    with tempfile.TemporaryDirectory(prefix="hpcguide-site-") as folder:
        (host, port), preview = load_config().dev_addr, _Preview(folder, cluster)
        server = LiveReloadServer(preview.follow_edit, host, port, folder, polling_interval=0.2)
        preview.build()
        for path in filter(Path.exists, map(Path, _WATCHED)):
            server.watch(str(path))
        click.echo(f"Read it at {server.url}{f'clusters/{cluster}/' if cluster else ''}", err=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve()  # type: ignore[no-untyped-call]
        server.shutdown()


if __name__ == "__main__":
    main()
