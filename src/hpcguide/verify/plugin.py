"""The pytest plugin: each block is a test, named PAGE::CLUSTER::FILE:LINE.

`pytest docs/how-to/tmux.md -k fir` runs one page for one cluster.
"""

import contextlib
import functools
import os
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from sybil import Document, Example, Region, Sybil
from sybil.integration.pytest import SybilItem

from hpcguide.errors import HpcguideError
from hpcguide.evidence.proofs import Evidence
from hpcguide.pages.blocks import Block
from hpcguide.pages.project import Project
from hpcguide.pages.routes import LOCAL, Route
from hpcguide.pages.sources import CONFIG
from hpcguide.verify.offline import check_offline
from hpcguide.verify.progress import LAST_TEST
from hpcguide.verify.runner import Runner

pytest_plugins = ["hpcguide.verify.report"]
_project_at = functools.cache(Project)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--evidence",
        choices=("write", "check", "draft"),
        default="check" if os.environ.get("CI") else "write",
        help="Write evidence/, compare with it (the default in CI), or leave it alone.",
    )
    parser.addoption(
        "--page",
        action="append",
        metavar="CLUSTER:PAGE",
        help=f"Collect this run from {CONFIG}, wherever the page's source is.",
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "Pages | None":
    root, chosen = parent.config.rootpath, parent.config.getoption("page")
    if chosen and file_path == root / CONFIG:
        runs = [each.split(":", 1) for each in chosen]
        return Pages.from_parent(parent, path=file_path, runs=runs)
    if not any(file_path.is_relative_to(root / folder) for folder in ("docs", "clusters")):
        return None
    with _reported():
        project = _project_at(root)
        names = [name for name in project.page_names if project.source_of(name) == file_path]
        runs = [[cluster or LOCAL, name] for name in names for cluster in project.clusters_of(name)]
    return Pages.from_parent(parent, path=file_path, runs=runs) if runs else None


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """A cluster's pages share a lab and start from its first page's home, so they run together.

    The clusters with most to run start first, so that none is left to finish alone.
    A page with a layer or a seed needs a lab of its own, so it comes last.
    """
    routes = {item: item.parent.route for item in items if isinstance(item.parent, RouteTests)}
    played = Counter(route.cluster for route in routes.values())

    def place(item: pytest.Item) -> tuple[int, str, bool, str, bool]:
        if route := routes.get(item):
            own_lab = route.layer or "", bool(route.seed)
            return -played[route.cluster], route.cluster, not route.is_first, *own_lab
        return 0, "", False, "", False

    items.sort(key=place)


@pytest.fixture(scope="session")
def page_runner(request: pytest.FixtureRequest) -> Iterator[Runner]:
    parents = {item.parent for item in request.session.items}
    routes = [parent.route for parent in parents if isinstance(parent, RouteTests)]
    is_draft = request.config.getoption("evidence") == "draft"
    with contextlib.closing(Runner(routes, draft=is_draft)) as runner:
        yield runner


class Pages(pytest.File):
    def __init__(self, *, runs: list[list[str]], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._runs = runs

    def collect(self) -> Iterator["RouteTests"]:
        for cluster, page in self._runs:
            with _reported():
                project = _project_at(self.config.rootpath)
                route = project.route(page, None if cluster == LOCAL else cluster)
            if route.blocks:
                nodeid = f"docs/{page}::{cluster}"
                yield RouteTests.from_parent(self, name=cluster, nodeid=nodeid, route=route)


class RouteTests(pytest.Collector):
    def __init__(self, *, route: Route, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.route = route
        self.add_marker(pytest.mark.xdist_group(route.cluster))

    def collect(self) -> Iterator[SybilItem]:
        sybil = _RouteSybil(self.route)
        for example in sybil.parse(self.path).examples():
            yield _BlockItem.from_parent(self, sybil=sybil, example=example)


class _BlockItem(SybilItem):
    def reportinfo(self) -> tuple[Path, int, str]:
        """Sybil's own would give a line of the expanded page, which is in no file."""
        return self.path, 0, self.nodeid


class _RouteSybil(Sybil):
    """Parses the expanded page. A last example waits for its jobs and settles its evidence."""

    def __init__(self, route: Route) -> None:
        super().__init__([self._regions], fixtures=["page_runner", "request"])
        self._route = route

    def parse(self, path: Path) -> Document:
        document = Document(self._route.page.text, str(path))
        for region in self._regions(document):
            document.add(region)
        return document

    def identify(self, example: Example) -> str:
        return str(example.parsed.origin) if example.parsed else LAST_TEST

    def _regions(self, document: Document) -> Iterator[Region]:
        for block in self._route.page.blocks:
            if block.kind != "output":  # That is its command's.
                yield Region(*block.span, block, self._evaluator(self._play))
        yield Region(document.end, document.end, None, self._evaluator(self._finish))

    def _evaluator(self, step: Callable[..., None]) -> Callable[[Example], None]:
        def evaluate(example: Example) -> None:
            runner, route = example.namespace["page_runner"], self._route
            if runner.failed & {route, route.first}:
                pytest.skip("not run, because an earlier block failed")
            runner.failed.add(route)
            request = example.namespace["request"]
            try:
                with _reported():
                    step(runner, request, example.parsed)
            except BaseException:
                request.node.user_properties.append(("transcript", runner.transcript))
                raise
            runner.failed.remove(route)

        return evaluate

    def _play(self, runner: Runner, request: pytest.FixtureRequest, block: Block) -> None:
        check_offline(block, request)
        runner.play(self._route, block)

    def _finish(self, runner: Runner, request: pytest.FixtureRequest, _: None) -> None:
        route, evidence = self._route, Evidence(request.config.rootpath)
        tested = {item.name for item in request.session.items if item.parent is request.node.parent}
        for block in route.blocks:
            if block.origin not in tested:  # As when -k or --lf has left it out.
                check_offline(block, request)
        found = runner.finish(route)
        if request.config.getoption("evidence") == "check":
            evidence.compare(route, found)
        elif request.config.getoption("evidence") == "write":
            evidence.write(route, found)


@contextlib.contextmanager
def _reported() -> Iterator[None]:
    """Our errors name the line to edit, so a traceback would only hide it."""
    try:
        yield
    except HpcguideError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
