"""`./nox -s docs` and `./nox -s serve`."""

import contextlib
import logging
import tempfile
from pathlib import Path

import click
from mkdocs.config import load_config
from mkdocs.livereload import LiveReloadServer

from hpcguide.errors import HpcguideError
from hpcguide.pages.project import Project
from hpcguide.site.book import Book
from hpcguide.site.plugin import build_book

_WATCHED = ("mkdocs.yml", "docs", "clusters", "evidence", "snippets", "src/hpcguide/clusters")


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


def _serve(cluster: str | None) -> None:
    front_door: list[str] = []

    def rebuild() -> None:
        """An edit to the one handbook leaves the front door and the manuals as they are."""
        project = Project(Path.cwd(), [cluster] if cluster else ())
        before, front_door[:] = (
            front_door[:],
            [route.page.text for route in project.routes_of(None)],
        )
        try:
            build_book(
                Book(project, cluster if before == front_door else None), folder, strict=False
            )
        except HpcguideError as error:
            raise click.ClickException(str(error)) from None

    with tempfile.TemporaryDirectory(prefix="hpcguide-site-") as folder:
        host, port = load_config().dev_addr
        server = LiveReloadServer(rebuild, host, port, folder, polling_interval=0.2)
        rebuild()
        for path in filter(Path.exists, map(Path, _WATCHED)):
            server.watch(str(path))
        click.echo(f"Read it at {server.url}{f'clusters/{cluster}/' if cluster else ''}", err=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve()  # type: ignore[no-untyped-call]
        server.shutdown()


if __name__ == "__main__":
    main()
