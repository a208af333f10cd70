"""The site's build time, today and with ten times the clusters, and the weight of a guide."""

import gzip
import shutil
import statistics
import tempfile
from pathlib import Path

from bs4 import BeautifulSoup

from benchmarks.timing import ROOT, seconds_of
from hpcguide.evidence.proofs import Evidence, Proof
from hpcguide.pages.project import Project
from hpcguide.pages.routes import PickerRoute

FACTOR = 10
ROUNDS = 3


def report() -> None:
    with tempfile.TemporaryDirectory() as name:
        fork = Path(name)
        for folder in ("docs", "evidence", "snippets", "templates"):
            shutil.copytree(ROOT / folder, fork / folder)
        shutil.copy(ROOT / "mkdocs.yml", fork)
        today = statistics.median(_build(fork) for _ in range(ROUNDS))
        print(f"site build: {today:.1f} s (median of {ROUNDS})")
        weight, guide = max(
            (_weight(page), page) for page in fork.glob("site/clusters/*/index.html")
        )
        print(f"heaviest first load, {guide.parent.name}: {weight / 1000:.0f} kB gzipped")
        count = _multiply_clusters(fork)
        larger = _build(fork)
        print(f"site build, {count} clusters: {larger:.0f} s, {larger / today:.1f}x")


def _build(root: Path) -> float:
    return seconds_of("mkdocs", "build", "--strict", cwd=root)


def _weight(page: Path) -> int:
    """The page, what it names, and the scripts that those load in turn."""
    site, soup = page.parents[2], BeautifulSoup(page.read_bytes(), "html.parser")
    named = soup.select("script[src], link[rel=stylesheet], link[rel=icon], img")
    files = {(page.parent / str(tag.get("src") or tag["href"])).resolve() for tag in named}
    files |= {page, *site.glob("assets/*.js"), *site.glob("assets/javascripts/workers/*.js")}
    return sum(len(gzip.compress(file.read_bytes())) for file in {f.resolve() for f in files})


def _multiply_clusters(root: Path) -> int:
    """Copy each cluster with its guide. A copy is offered the pages that its profile asks for."""
    copies = {
        name: [f"{name}-{number}" for number in range(2, FACTOR + 1)]
        for name in Project(root).clusters
    }
    (root / "clusters").mkdir()
    for name, others in copies.items():
        for other in others:
            profile = f'format = 1\nextends = "{name}"\ntitle = "{other}"\n'
            (root / f"clusters/{other}.toml").write_text(profile)
            shutil.copytree(root / f"docs/clusters/{name}", root / f"docs/clusters/{other}")

    # Made up, and only in this temporary copy: with no evidence the picker would have no work.
    project = Project(root)
    for route in (route for name in project.page_names for route in project.routes(name)):
        proof = Proof("accepted" if isinstance(route, PickerRoute) else "ran")
        Evidence(root).write(route, dict.fromkeys(route.blocks, proof))
    return len(project.clusters)
