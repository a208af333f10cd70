"""The running hpcguide as files for another Python: the lab's, a browser's or a login node's."""

import base64
import contextlib
import functools
import hashlib
import importlib.metadata
import importlib.util
import io
import pickle
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from hpcguide.clusters.loader import FROM_THE_SITE, is_known
from hpcguide.clusters.model import Profile
from hpcguide.shipped import IN_A_WHEEL, PACKAGE, SHIPPED
from hpcguide.website import LINK_LABEL, release

_WHEEL = "Wheel-Version: 1.0\nGenerator: hpcguide\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def own_files(*dependencies: str) -> dict[str, bytes]:
    """Each file's content, by its path in a site-packages folder. Dependencies are import names.

    The pages stay behind: only whoever builds a site needs them.
    """
    roots = {f"hpcguide/{each.name}": each for each in sorted(PACKAGE.iterdir())}
    roots.pop(f"hpcguide/{IN_A_WHEEL}", None)
    roots[f"hpcguide/{IN_A_WHEEL}/templates"] = SHIPPED / "templates"
    for name in dependencies:
        if (spec := importlib.util.find_spec(name)) and spec.origin:
            origin = Path(spec.origin)
            root = origin.parent if spec.submodule_search_locations else origin
            roots[root.name] = root
    files = {
        (name / path.relative_to(root)).as_posix(): path.read_bytes()
        for name, root in roots.items()
        for path in (root, *sorted(root.rglob("*")))
        # A .so is compiled for this machine's Python. MarkupSafe works without its own.
        if path.suffix != ".so" and path.is_file() and not is_a_leftover(path.name)
    }
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):  # For `--version`.
        version = release()
        metadata = f"Metadata-Version: 2.1\nName: hpcguide\nVersion: {version}\n"
        files[f"hpcguide-{version}.dist-info/METADATA"] = metadata.encode()
    return files


def licences(*packages: str) -> dict[str, bytes]:
    """The files that must go along with a copy of these packages, named as pip names them."""
    paths = (path for name in packages for path in importlib.metadata.files(name) or ())
    return {path.as_posix(): path.read_binary() for path in paths if "licenses" in path.parts[1:2]}


def wheel(site: str | None = None, profiles: Iterable[Profile] = ()) -> bytes:
    """The command as a site hands it out, which knows that site's `profiles` by name."""
    folder = f"hpcguide/clusters/{FROM_THE_SITE.name}"
    added = (each for each in profiles if not is_known(each))
    return _wheel(site, *((f"{folder}/{each.name}.pickle", pickle.dumps(each)) for each in added))


@functools.cache
def _wheel(site: str | None, *added: tuple[str, bytes]) -> bytes:
    """Made from what is installed, since whoever builds a site need not have our checkout."""
    package = importlib.metadata.distribution("hpcguide")
    folder = f"hpcguide-{release()}.dist-info"
    metadata = (package.read_text("METADATA") or "").replace(package.version, release(), 1)
    first_line, _, rest = metadata.partition("\n")
    link = f"Project-URL: {LINK_LABEL}, {site}\n" if site else ""
    texts = {"METADATA": f"{first_line}\n{link}{rest}", "WHEEL": _WHEEL}
    texts["entry_points.txt"] = package.read_text("entry_points.txt") or ""
    files = own_files() | dict(added)
    files |= {f"{folder}/{n.partition('/')[2]}": data for n, data in licences("hpcguide").items()}
    files |= {f"{folder}/{name}": text.encode() for name, text in texts.items()}
    record = "".join(f"{name},sha256={_hash(data)},{len(data)}\n" for name, data in files.items())
    return zipped(files | {f"{folder}/RECORD": f"{record}{folder}/RECORD,,\n".encode()})


def zipped(files: Mapping[str, bytes]) -> bytes:
    """The same files give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if data.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def is_a_leftover(name: str) -> bool:
    """An editor's swap file or backup, or Python's bytecode. No clone has these."""
    return name.startswith(".") or name.endswith(("~", ".pyc"))
