"""The working tree's files that pip needs, and the command that runs a site's tasks."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
SITE = (sys.executable, "-m", "hpcguide", "site")
_NEEDED = ("pyproject.toml", "mkdocs.yml", "README.md", "LICENSE", "tools/version.py")
_NEEDED += ("docs", "snippets", "src", "templates")


def packed(*more, evidence=False):
    """A tar archive. Without `evidence`, that folder is there and empty."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        tar.add(ROOT / "evidence", "evidence", recursive=evidence)
        for name in (*_NEEDED, *more):
            tar.add(ROOT / name, name, filter=lambda f: None if "__pycache__" in f.name else f)
    return buffer.getvalue()


def copy_to(folder, *more, **options):
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=packed(*more, **options), check=True)
    return folder
