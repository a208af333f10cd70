"""What must hold on each page of the built site."""

import gzip
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import pytest
from browser.reading import grave_findings
from selectolax.lexbor import LexborHTMLParser

from hpcguide.pages.project import Project
from hpcguide.site.links import url_of

PROJECT = Project(Path(__file__).parents[2])
# Each source once: a shared page looks alike in every handbook.
PAGES = [url_of(name) for name in PROJECT.site_pages]
PAGES += {
    name: f"clusters/{cluster}/{url_of(address)}"
    for cluster in PROJECT.clusters
    for address, name in PROJECT.handbook(cluster).items()
}.values()
LAYOUTS = ("", "clusters/killarney/", "how-to/tmux/", "badges/", "reference/check/", "404.html")
LAYOUTS += tuple(
    f"clusters/lrz/{path}/"
    for path in ("storage", "how-to/first-notebook", "job-scripts", "troubleshooting")
)
SAME_LAYOUT = pytest.mark.same_layout
WIDTHS = "[document.documentElement.scrollWidth, document.documentElement.clientWidth]"


def views():
    """Colours follow the layout, so one page of each is enough for the second theme."""
    for path in dict.fromkeys([*LAYOUTS, *PAGES]):
        if path in LAYOUTS:
            yield path, "light", 1280
        yield pytest.param(path, "dark", 375, marks=[] if path in LAYOUTS else SAME_LAYOUT)


@pytest.mark.parametrize(("path", "theme", "width"), list(views()))
def test_a_page_is_quiet_accessible_and_no_wider_than_the_screen(visit, path, theme, width):
    page = visit(path, color_scheme=theme, viewport={"width": width, "height": 800})
    page.wait_for_load_state("networkidle")
    scheme = page.locator("body").get_attribute("data-md-color-scheme")
    assert scheme == {"light": "default", "dark": "slate"}[theme]
    page.evaluate("document.querySelectorAll('article details').forEach((d) => (d.open = true))")
    wanted, available = page.evaluate(WIDTHS)
    assert wanted <= available
    assert grave_findings(page) == []


def test_every_link_and_anchor_within_the_site_leads_somewhere(built):
    folder, url = built
    pages = {path: LexborHTMLParser(path.read_text()) for path in folder.rglob("*.html")}
    anchors = {path: {tag.id for tag in page.css("[id]")} for path, page in pages.items()}
    assert {folder / path / "index.html" for path in PAGES} <= set(pages)
    for path in (path for path, page in pages.items() if page.css(".any-cluster")):
        anchors[path] = anchors[folder / "clusters/fir" / path.relative_to(folder)]
    for path, page in pages.items():
        for tag in page.css("[href], [src]"):
            link = tag.attrs.get("href") or tag.attrs.get("src") or ""
            address = urljoin(url + path.relative_to(folder).as_posix(), link)
            if urlsplit(address).netloc != urlsplit(url).netloc:
                continue
            assert address.startswith(url), f"{path}: {link} leaves the sub-path"
            parts = urlsplit(address.removeprefix(url))
            target = folder / unquote(parts.path)
            target = target / "index.html" if target.is_dir() else target
            assert target.is_file(), f"{path}: {link}"
            assert unquote(parts.fragment) in {"", *anchors.get(target, ())}, f"{path}: {link}"


def test_the_heaviest_pages_first_load_is_under_120_kb(visit, built):
    folder, url = built
    heaviest = max(
        folder.rglob("index.html"), key=lambda path: len(gzip.compress(path.read_bytes()))
    )
    page, loaded = visit(""), set()
    page.context.on("request", lambda request: loaded.add(request.url.removeprefix(url)))
    page.goto(f"{heaviest.parent.relative_to(folder)}/", wait_until="networkidle")
    files = {folder / (f"{path}index.html" if path.endswith("/") else path) for path in loaded}
    assert {".html", ".css", ".js"} <= {file.suffix for file in files}
    files = {file for file in files if file.name != "search_index.json"}
    assert sum(len(gzip.compress(file.read_bytes())) for file in files) < 120_000


def test_llms_txt_links_to_each_page_as_markdown(built):
    index = (built[0] / "llms.txt").read_text()
    assert index.startswith("# hpcguide\n\n> ")
    for name in PROJECT.site_pages:
        assert f"]({name})" in index
    for address in PROJECT.handbook("fir"):
        assert f"]({address})" in (built[0] / "clusters/fir/llms.txt").read_text()
    first = (built[0] / "clusters/fir/index.md").read_text()
    assert "HostName fir.alliancecan.ca" in first
    assert "](../../badges.md)" in first
    assert "[[=" not in first
