"""The version that a build gets. pyproject.toml names this file.

`pip install -U` keeps what is installed if a repository or a wheel has the same version,
so the version ends in a hash of all that the package holds.
"""

import hashlib
from pathlib import Path

RELEASE = "0.1.0"
_ROOT = Path(__file__).parents[1]
_PACKED = ("src", "templates", "docs", "snippets", "evidence", "mkdocs.yml", "pyproject.toml")


def version() -> str:
    digest = hashlib.sha256()
    for top in map(_ROOT.joinpath, _PACKED):
        for path in (top, *sorted(top.rglob("*"))):
            if path.is_file() and path.suffix != ".pyc":
                digest.update(f"{path.relative_to(_ROOT).as_posix()}\0".encode())
                digest.update(path.read_bytes())
    return f"{RELEASE}+h{digest.hexdigest()[:8]}"
