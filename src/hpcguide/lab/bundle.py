"""The running hpcguide and its dependencies, as files that another Python can import."""

import contextlib
import importlib.metadata
import importlib.util
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# By import name. The lab's Python needs no tomli, and only a Linux host has pyroute2.
_DEPENDENCIES = ("click", "hostlist", "jinja2", "markupsafe", "pyroute2")
# Compiled for the host's Python. MarkupSafe works without its C part.
_COMPILED = (".pyc", ".so")


def own_files() -> dict[str, bytes]:
    """Each file's content, by its path in a site-packages folder."""
    roots = {"hpcguide": _PACKAGE}
    if not (_PACKAGE / "templates").is_dir():  # A checkout has them beside src/.
        roots["hpcguide/templates"] = _PACKAGE.parents[1] / "templates"
    for name in _DEPENDENCIES:
        if (spec := importlib.util.find_spec(name)) and spec.origin:
            origin = Path(spec.origin)
            root = origin.parent if spec.submodule_search_locations else origin
            roots[root.name] = root
    files = {
        (name / path.relative_to(root)).as_posix(): path.read_bytes()
        for name, root in roots.items()
        for path in (root, *sorted(root.rglob("*")))
        if path.suffix not in _COMPILED and path.is_file()
    }
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):  # For `--version`.
        version = importlib.metadata.version("hpcguide")
        metadata = f"Metadata-Version: 2.1\nName: hpcguide\nVersion: {version}\n"
        files[f"hpcguide-{version}.dist-info/METADATA"] = metadata.encode()
    return files
