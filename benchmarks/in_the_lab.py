"""How long the lab takes to start and to run pages, and what ddp.py costs in it."""

import statistics
import sys
import time

from benchmarks.timing import ROOT, seconds_of
from hpcguide.clusters import load_profile
from hpcguide.lab import Lab

CLUSTER = "killarney"
HOW_TO = "docs/how-to/jupyter.md"
STARTS = 5
DDP_FILES = {
    "hpcguide/ddp.py": "src/hpcguide/ddp.py",
    "templates/train.py": "templates/train.py",
    "benchmarks/ddp_overhead.py": "benchmarks/ddp_overhead.py",
    "benchmarks/ddp_load.py": "benchmarks/ddp_load.py",
}


def start() -> None:
    seconds = []
    for _ in range(STARTS):
        began = time.perf_counter()
        with Lab.start(load_profile(CLUSTER)):
            seconds.append(time.perf_counter() - began)
    print(f"lab start, {CLUSTER}: {statistics.median(seconds):.1f} s (median of {STARTS})")


def one_page() -> None:
    for page in (f"docs/clusters/{CLUSTER}/index.md", HOW_TO):
        seconds = seconds_of("verify", "--all", "--check", CLUSTER, page)
        print(f"verify {page}, {CLUSTER}: {seconds:.0f} s")


def all_pages() -> None:
    print(f"verify every page: {seconds_of('verify', '--all', '--check') / 60:.1f} min")


def ddp_costs() -> None:
    """In the lab, since that has PyTorch."""
    with Lab.start(load_profile(CLUSTER)) as lab:
        for name, source in DDP_FILES.items():
            lab.write(name, (ROOT / source).read_text(encoding="utf-8"))
        result = lab.run(
            "python3 -m venv .venv && .venv/bin/pip install --quiet torch numpy"
            " && export PYTHONPATH=. && .venv/bin/python benchmarks/ddp_overhead.py"
            " && .venv/bin/python benchmarks/ddp_load.py",
            timeout=1800,
        )
    if result.status:
        sys.exit(result.stderr)
    print(result.stdout, end="")
