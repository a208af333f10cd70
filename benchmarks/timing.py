"""The wall time of a task of `hpcguide site`."""

import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def seconds_of(task: str, *arguments: str | Path, cwd: Path = ROOT) -> float:
    """A run that fails gives no figure."""
    start = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-m", "hpcguide", "site", task, *arguments],
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        sys.exit(f"{task} failed:\n{result.stdout}{result.stderr}")
    return time.perf_counter() - start
