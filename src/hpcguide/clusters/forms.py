"""What every table of a profile is made of: the forms that values take, and a fact's grade.

The type of a field is its validation: see `structure.py`. `Prose` marks text that only pages
show, which therefore stays out of the evidence hash.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from hpcguide.clusters.structure import Form
from hpcguide.clusters.units import SourceDate

PROSE = "prose"

Grade = Literal["official", "reported", "unconfirmed"]
Prose = Annotated[str, PROSE]
Url = Annotated[str, Form(r"https://[^\s<>\"]+", "an https:// address"), PROSE]
# These forms reach configuration files and shell scripts unquoted, so they admit no syntax.
Name = Annotated[str, Form(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*", "letters, digits and _ . + -")]
Variable = Annotated[str, Form(r"[A-Za-z_][A-Za-z0-9_]*", "the name of a shell variable")]
Module = Annotated[str, Form(r"\w[\w.+-]*(/\w[\w.+-]*)*", 'a module, as "python/3.11.5"')]
Hosts = Annotated[str, Form(r"[A-Za-z][\w.,\[\]-]*", 'a Slurm host list, as "kn[001-168]"')]
Version = Annotated[str, Form(r"[0-9]{1,4}(\.[0-9]{1,4})*", 'a version, as "12.6"')]
Capability = Annotated[str, Form(r"[0-9]{1,2}\.[0-9]", 'a compute capability, as "8.9"')]
Architecture = Annotated[
    str,
    Form(r"[0-9]{1,2}\.[0-9]|gfx[0-9a-f]+", 'a compute capability, as "8.9", or AMD\'s "gfx942"'),
]
Format = Annotated[str, Form(r"[\w%.,:|() -]+", 'a format for squeue, as "%.15i %.8u"')]
Proxy = Annotated[
    str, Form(r"http://[A-Za-z][\w.-]*:[0-9]{2,5}", 'a proxy, as "http://squid:3128"')
]
File = Annotated[str, Form(r"(/[\w+-][\w.+-]*)+", "an absolute path")]
_PATH = r"(/([\w+-]|\{(user|initial|account)\})([\w.+-]|\{(user|initial|account)\})*)+"
_PATH_HINT = "which may hold {user}, {initial} and {account}"
Folder = Annotated[str, Form(_PATH, f"an absolute path, {_PATH_HINT}")]
InHome = Annotated[str, Form(f"~{_PATH}", f"a path that starts with ~/, {_PATH_HINT}")]


@dataclass(frozen=True, kw_only=True)
class Source:
    """A document that facts come from. `date` is its last change, as exactly as is known."""

    title: Prose
    date: SourceDate
    url: Url | None = None
    # It is not by the cluster's operators or a program's makers, so it dates no official fact.
    from_users: bool = False


@dataclass(frozen=True, kw_only=True)
class Fact:
    """A group of values that share a grade and sources."""

    grade: Grade
    sources: Annotated[tuple[Name, ...], PROSE]
    note: Prose = ""
    # Keys of this table, or "name", that no source gives. The lab needs a value all the same.
    assumed: Annotated[tuple[Name, ...], PROSE] = ()

    def assumes(self, key: str) -> bool:
        return key in self.assumed

    def knows(self, key: str) -> bool:
        """Whether the checker may refuse a job for this key's value, and a page state it."""
        return self.enforced and not self.assumes(key)

    @property
    def enforced(self) -> bool:
        """Whether the lab and the checker refuse what breaks this. The unknown passes."""
        return self.grade != "unconfirmed"
