"""A site's files: those in its own folder, and below them those that come with hpcguide."""

import functools
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from hpcguide.errors import InputError, guess
from hpcguide.shipped import SHIPPED

CONFIG = "mkdocs.yml"
# These tell of hpcguide itself or of all its clusters, so no other site gets them.
_OF_THE_PROJECT = (
    "maintaining/*",
    "reference/profiles.md",
    "reference/lab.md",
    "clusters/retired.md",
)
# Parts, dotfiles, and what editors and merges leave.
_UNPUBLISHED = re.compile(r"(^|/)[_.#]|(~|\.(bak|orig|swp))$")
_MISNAMED_PAGE = re.compile(r"\.(?!md$)(?i:md|markdown|mdown|mkdn?)$")
_NOX_SESSIONS = {"verify": "slurm", "live": "gpu"}


def command(root: Path, task: str) -> str:
    """What to type for a task of `hpcguide site`. A checkout has nox, and no `hpcguide`."""
    return f"./nox -s {_NOX_SESSIONS[task]} --" if root == SHIPPED else f"hpcguide site {task}"


def address_of(name: str) -> str:
    """A page's path in a handbook, from its path below docs/."""
    return re.sub(r"^clusters/[^/]+/", "", name)


class Sources:
    """For hpcguide's own site, the two folders are one."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folders = list(dict.fromkeys([root, SHIPPED]))
        # Each part that a page has included so far.
        self.included: set[Path] = set()

    def find(self, paths: Iterable[str]) -> Path | None:
        """The first of these that the site has, or else the first that hpcguide has."""
        return next(iter(self.find_all(paths)), None)

    def find_all(self, paths: Iterable[str]) -> list[Path]:
        paths = list(paths)
        files = (folder / path for folder in self.folders for path in paths)
        return [file for file in files if file.is_file()]

    def is_own(self, file: Path | str) -> bool:
        """The site's folder may hold the environment in which hpcguide is installed."""
        theirs = (SHIPPED / folder for folder in ("docs", "snippets", "templates"))
        return self.root == SHIPPED or not any(map((self.root / file).is_relative_to, theirs))

    def shown(self, file: Path) -> str:
        """For messages. Joined to `root`, it gives the file again."""
        return (file.relative_to(self.root) if self.is_own(file) else file).as_posix()

    def relative(self, file: Path | str) -> str:
        """From the top of whichever folder it is in."""
        top = self.root if self.is_own(file) else SHIPPED
        return (self.root / file).relative_to(top).as_posix()

    @functools.cached_property
    def docs(self) -> dict[str, Path]:
        """Pages, pictures and scripts, by their path below docs/, less the hidden pages.

        A pattern such as recipes/* spares the site's own pages, and a plain name does not.
        """
        hidden = self._hidden()
        patterns = [*_OF_THE_PROJECT, *hidden]
        offered = {
            name: file
            for name, file in self.shipped_docs.items()
            if not (name.endswith(".md") and any(_matches(name, each) for each in patterns))
        }
        own = self.own_docs.items()
        return offered | {n: file for n, file in own if not {n, address_of(n)} & {*hidden}}

    @functools.cached_property
    def shipped_docs(self) -> dict[str, Path]:
        return _docs_in(SHIPPED)

    @functools.cached_property
    def own_docs(self) -> dict[str, Path]:
        files = self.shipped_docs if self.root == SHIPPED else _docs_in(self.root)
        for name in filter(_MISNAMED_PAGE.search, files):
            raise InputError(f"docs/{name}: a page's name must end in .md. Rename it.")
        return files

    def _hidden(self) -> list[str]:
        extra = self._settings().get("extra")
        patterns = (extra.get("hide_pages") or []) if isinstance(extra, dict) else []
        if not (isinstance(patterns, list) and all(isinstance(each, str) for each in patterns)):
            raise InputError(f"{CONFIG}: hide_pages must be a list, as in [how-to/globus.md].")
        shipped = [name for name in self.shipped_docs if name.endswith(".md")]
        own = {*self.own_docs, *map(address_of, self.own_docs)}
        for pattern in patterns:
            if address_of(pattern) == "index.md":
                advice = "Change it instead: hpcguide site copy index.md"
                raise InputError(f"{CONFIG}: hide_pages: {pattern} cannot be hidden. {advice}")
            if not (pattern in own or any(_matches(name, pattern) for name in shipped)):
                hint = guess(pattern.removeprefix("docs/"), {*own, *map(address_of, shipped)})
                raise InputError(
                    f"{CONFIG}: hide_pages: there is no page {pattern!r}. {hint}"
                    "Give its path below docs/, as in how-to/globus.md, or delete the entry."
                )
        return patterns

    def _settings(self) -> dict[str, object]:
        """MkDocs's own loader, which knows tags such as !ENV, is not installed on a login node."""
        try:
            settings = yaml.load((self.root / CONFIG).read_bytes(), yaml.BaseLoader) or {}
        except FileNotFoundError:
            return {}
        except yaml.YAMLError as error:
            mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
            place = f"{CONFIG}:{mark.line + 1}" if mark else CONFIG
            raise InputError(f"{place}: not valid YAML: {problem or error}. Correct it.") from None
        if not isinstance(settings, dict):
            raise InputError(f"{CONFIG}: each line must be `key: value`, as in `site_name: Ours`.")
        return settings


def _docs_in(folder: Path) -> dict[str, Path]:
    docs = folder / "docs"
    files = {file.relative_to(docs).as_posix(): file for file in sorted(docs.rglob("*"))}
    return {n: file for n, file in files.items() if not _UNPUBLISHED.search(n) and file.is_file()}


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(address_of(name), pattern)
