"""The site, freshly built and served under a sub-path, in the system's Chromium."""

import functools
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from hpcguide.lab.engine import exclusive
from hpcguide.lab.provision import find_browser

ROOT = Path(__file__).parents[2]
SUB_PATH = "our-lab/guide"
# Each worker serves the site on a port of its own, and puts that in.
ANY_ORIGIN = "http://127.0.0.1:1"


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """A page that is left while it loads drops its connections."""


def build(folder):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "-d", folder]
    env = os.environ | {"SITE_URL": f"{ANY_ORIGIN}/{SUB_PATH}/"}
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The built site's folder, and its address."""
    own = tmp_path_factory.getbasetemp()
    # The folder above a worker's own is the run's, so the first worker builds for all.
    common = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with exclusive("browser-tests"):
        if not (common / "site").exists():
            build(own / "draft").rename(common / "site")
    served = own / "served"
    shutil.copytree(common / "site", served / SUB_PATH)
    with Server(("127.0.0.1", 0), functools.partial(Handler, directory=served)) as server:
        origin = f"http://127.0.0.1:{server.server_port}"
        url = f"{origin}/{SUB_PATH}/"
        for page in (*served.rglob("*.html"), *served.rglob("sitemap.xml")):
            page.write_text(page.read_text().replace(f"{ANY_ORIGIN}/", f"{origin}/"))
        threading.Thread(target=server.serve_forever).start()
        yield served / SUB_PATH, url
        server.shutdown()


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=find_browser(), args=quiet)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, built):
    """Open a page as a new reader. A request elsewhere, or an error in the console, fails."""
    url, contexts, faults = built[1], [], []
    no_pages = json.loads((built[0] / "search/search_index.json").read_text()) | {"docs": []}

    def refuse(route):
        faults.append(f"request to {route.request.url}")
        route.abort()

    def note_error(said):
        if said.type == "error":
            faults.append(str(said.location) + said.text)

    def visit(path, search=False, may_log_errors=False, **options):
        permissions = ["clipboard-read", "clipboard-write"]
        contexts.append(browser.new_context(base_url=url, permissions=permissions, **options))
        contexts[-1].route(lambda address: not address.startswith((url, "blob:")), refuse)
        if not search:  # Indexing the whole site takes each page longer than most tests do.
            contexts[-1].route("**/search_index.json", lambda route: route.fulfill(json=no_pages))
        page = contexts[-1].new_page()
        page.set_default_timeout(30_000)
        if not may_log_errors:
            page.on("console", note_error)
            page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(path)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults
