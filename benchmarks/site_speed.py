"""How long the site and one handbook take to build and to show an edit, and a page's weight."""

import gzip
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from bs4 import BeautifulSoup

from benchmarks.timing import ROOT, seconds_of

CLUSTER, PAGE = "fir", "how-to/tmux"
ROUNDS = 3


def report() -> None:
    for title, only in (("the site", []), ("one handbook", [CLUSTER])):
        times = [seconds_of("build", *only) for _ in range(ROUNDS)]
        print(f"build {title}: {statistics.median(times):.1f} s (median of {ROUNDS})")
    page = max(ROOT.glob("site/**/index.html"), key=_zipped)
    print(f"first load, {page.parent.relative_to(ROOT)}: {_weight(page) / 1000:.1f} kB")
    with tempfile.TemporaryDirectory() as name:
        seconds = seconds_of("init", name, "--cluster", CLUSTER)
        seconds += seconds_of("build", cwd=Path(name))
        print(f"start and build a lab's own site: {seconds:.1f} s")
        seconds_of("copy", f"{PAGE}.md", cwd=Path(name))
        print(f"a saved edit shows: {_edit(Path(name)):.1f} s (median of {ROUNDS})")


def _zipped(file: Path) -> int:
    return len(gzip.compress(file.read_bytes()))


def _weight(page: Path) -> int:
    """The page, what it names, and the scripts that those load in turn."""
    soup = BeautifulSoup(page.read_bytes(), "html.parser")
    named = soup.select("script[src], link[rel=stylesheet], link[rel=icon], img")
    files = {(page.parent / str(tag.get("src") or tag["href"])).resolve() for tag in named}
    assets = next(file.parent for file in files if file.name == "reader.js")
    files |= {page, *assets.glob("javascripts/workers/*.js")}
    scripts = ["reader.js", *(f"{tag['data-tool']}.js" for tag in soup.select("[data-tool]"))]
    for name in scripts:
        scripts += re.findall(r'from "\./(.*)"', (assets / name).read_text())
    return sum(map(_zipped, files | {assets / name for name in scripts}))


def _edit(root: Path) -> float:
    """From saving a page's source until the server gives the new text."""
    command = [sys.executable, "-m", "hpcguide", "site", "serve", CLUSTER]
    times = []
    with subprocess.Popen(command, cwd=root, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        address = next(line for line in server.stderr if "Read it at" in line).split()[-1]
        time.sleep(1)
        for number in range(ROUNDS):
            with (root / f"docs/{PAGE}.md").open("a") as source:
                source.write(f"\nEdit {number}.\n")
            began = time.perf_counter()
            while (
                f"Edit {number}." not in urllib.request.urlopen(f"{address}{PAGE}/").read().decode()
            ):
                time.sleep(0.05)
            times.append(time.perf_counter() - began)
        server.send_signal(signal.SIGINT)
    return statistics.median(times)
