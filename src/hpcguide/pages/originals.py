"""hpcguide's pages and parts that a site has replaced, and whether they have changed since."""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hpcguide.errors import InputError, guess
from hpcguide.files import write_files
from hpcguide.pages.project import PLAIN_FIRST_PAGE, Project
from hpcguide.pages.routes import FIRST_PAGE
from hpcguide.pages.sources import address_of
from hpcguide.shipped import SHIPPED

# Each original as the site's maintainer last saw it, under the path of the file that replaces it.
FOLDER = ".originals"


def remember(project: Project) -> None:
    """Keep a copy of each original that has none yet, and drop those that nothing replaces."""
    copies = {project.root / FOLDER / name: text for name, text in _originals(project).items()}
    write_files({path: text for path, text in copies.items() if not path.exists()})
    for name, copy in _copies(project).items():
        if not (project.root / name).exists():
            copy.unlink()


def changes(project: Project) -> Iterator[str]:
    """A message for each of the site's files whose original differs from the copy."""
    copies = {n: copy for n, copy in _copies(project).items() if (project.root / n).exists()}
    originals = _originals(project) if copies else {}
    for name, copy in copies.items():
        done = f"When you have dealt with that, delete {FOLDER}/{name}."
        if name not in originals:
            yield f"{name} replaces nothing any more: its original is gone, or renamed. {done}"
            continue
        texts = (copy.read_bytes(), originals[name])
        old, new = (text.decode(errors="replace").splitlines() for text in texts)
        if diff := list(difflib.unified_diff(old, new, n=1, lineterm=""))[2:]:
            yield "\n    ".join([f"The original of {name} has changed:", *diff]) + f"\n{done}"


def copy_original(project: Project, name: str) -> list[str]:
    """Save the pages and parts of this name in the site, to be edited. Returns their paths."""
    name, offered = name.removeprefix("docs/"), list(_offered(project))
    found = {
        each.places[0]: each.file
        for each in offered
        if name in (each.name, each.name.removesuffix(".md"), each.places[0].removeprefix("docs/"))
    }
    if not found:
        raise InputError(
            f"No handbook here has a page or part {name!r}. "
            f"{guess(name, {each.name for each in offered})}"
            "Give a page's path, as in how-to/tmux.md, or the name in a page's `include`."
        )
    if not (new := {own: file for own, file in found.items() if not (project.root / own).exists()}):
        raise InputError(f"{', '.join(found)} is here already. Edit it, or delete it first.")
    write_files({project.root / own: file.read_bytes() for own, file in new.items()})
    return list(new)


class _Original(NamedTuple):
    """`places` are the paths at which a site's file replaces it, the usual one first."""

    name: str
    file: Path
    places: list[str]


def _offered(project: Project) -> Iterator[_Original]:
    """Each file of hpcguide's that the site uses unless it has its own."""
    docs, top = project.sources.shipped_docs, f"docs/{FIRST_PAGE}"
    if not project.only_cluster:
        yield _Original(top.removeprefix("docs/"), SHIPPED / top, [top])
    for cluster in project.clusters:
        own = f"clusters/{cluster}/"
        first = docs.get(own + FIRST_PAGE, SHIPPED / "docs/_parts" / PLAIN_FIRST_PAGE)
        places = [f"docs/{own}{FIRST_PAGE}", *([top] if project.only_cluster else [])]
        yield _Original(FIRST_PAGE, first, places)
        names = [name for name in docs if name == address_of(name)]
        names += [name for name in docs if name.startswith(own)]
        for address, name in {address_of(name): name for name in names}.items():
            if address != FIRST_PAGE:
                places = [f"docs/{name}", f"docs/{address}", f"docs/{own}{address}"]
                yield _Original(address, docs[name], places)
        for folders in (project.part_folders(cluster), ["snippets"]):
            parts = {
                file.relative_to(SHIPPED / folder).as_posix(): file
                for folder in reversed(folders)
                for file in (SHIPPED / folder).rglob("*.*")
            }
            for name, file in parts.items():
                places = [project.sources.relative(file), *(f"{each}/{name}" for each in folders)]
                yield _Original(name, file, places)


def _originals(project: Project) -> dict[str, bytes]:
    """By the path of the site's file. With several clusters, one file may replace several."""
    offered = _offered(project) if project.root != SHIPPED else ()
    pairs = {(place, each.file) for each in offered for place in each.places}
    found: dict[str, bytes] = {}
    for place, file in sorted(pair for pair in pairs if (project.root / pair[0]).is_file()):
        found[place] = found.get(place, b"") + file.read_bytes()
    return found


def _copies(project: Project) -> dict[str, Path]:
    folder = project.root / FOLDER
    files = (file for file in sorted(folder.rglob("*")) if file.is_file())
    return {file.relative_to(folder).as_posix(): file for file in files}
