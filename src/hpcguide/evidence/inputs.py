"""All that can change a run's result, besides its blocks and its profile."""

import functools
import hashlib
import re
import sys
from collections.abc import Iterable, Iterator

from hpcguide.clusters import Profile, cluster_names, load_profile
from hpcguide.clusters.facts import enforced_values
from hpcguide.evidence.code import files_digest, imports_in, needed_by, texts_below
from hpcguide.jobs import sources
from hpcguide.lab.system import lab_files
from hpcguide.lab.topology import Topology
from hpcguide.pages.hashing import digest
from hpcguide.pages.programs import program_kind
from hpcguide.pages.routes import Route
from hpcguide.shipped import PACKAGE, SHIPPED
from hpcguide.website import EXAMPLE_HOST

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_LABS_FILES = ("lab/image", "lab/layers", "lab/config", "lab/guest")
# What these make is hashed instead: a page's blocks, a profile's values, and the lab's files.
# The wheel counts only for the pages that install it.
_HASHED_BY_RESULT = (
    *(f"pages/{name}.py" for name in ("expand", "form", "project", "requests", "sources")),
    *("bundle.py", "website.py", "jobs", "clusters", *_LABS_FILES, "lab/slurm.py", "lab/pbs.py"),
)
# These store a result, word a message, or get the machine ready.
_NO_BEARING = (
    *("evidence/inputs.py", "evidence/sealed.py", "errors.py", "typos.py", "pages/failure.py"),
    *("verify/report.py", "verify/progress.py", "lab/build.py", "lab/engine.py"),
)
_CALL = re.compile(r"""(?<![\w.-])hpcguide(?:["', \t]|\\\n)+(?P<command>[a-z]+|(?!--vers)[-$]|)""")
_COMMENT = re.compile(r"^\s*#.*", re.MULTILINE)
_LABS: dict[str, str] = {}


def inputs_of(route: Route) -> dict[str, str]:
    """A hash of each part: the lab, the code that types and judges, and what the page calls."""
    inputs = {"runner": _runner(in_lab=bool(route.profile))}
    if route.profile:
        inputs["lab"] = _lab(route.profile)
    if route.layer:
        inputs["layer"] = files_digest(texts_below(PACKAGE / "lab/layers" / route.layer))
    if route.seed:
        inputs["seed"] = hashlib.sha256(route.seed.archive()).hexdigest()[:20]
    if not route.profile or any(EXAMPLE_HOST in b.source for b in route.blocks_so_far):
        inputs["hpcguide"] = digest([_called_by(route), _packaging()])
    if any(block.after == "download" for block in route.blocks):  # Its name is a hash of its files.
        inputs["archive"] = files_digest(texts_below(PACKAGE / "pages/handover.py"))
    return inputs


@functools.cache
def _runner(*, in_lab: bool) -> str:
    left_out = (*_HASHED_BY_RESULT, *_NO_BEARING, *(() if in_lab else ("lab",)))
    files = needed_by(["hpcguide.verify.plugin"], but_not=left_out)
    for borrowed in ("jobs/check/shell.py", "lab/channel.py", "lab/guest/agent.py"):
        files |= texts_below(PACKAGE / borrowed)
    return files_digest(files)


def _lab(profile: Profile) -> str:
    """The image's recipe, and the configuration and stand-ins that this cluster's lab gets."""
    key = digest(enforced_values(profile))
    if key not in _LABS:
        topology = Topology.of(profile)
        folders = [profile.workdir, profile.shared_roots, profile.read_only_roots]
        machines = [topology.roles, topology.proxy, profile.is_offline]
        _LABS[key] = digest([_image(), files_digest(lab_files(topology)), folders, machines])
    return _LABS[key]


@functools.cache
def _image() -> str:
    return files_digest(texts_below(PACKAGE / "lab/image") | texts_below(PACKAGE / "lab/store.py"))


def _called_by(route: Route) -> str:
    """The code of each command that the page calls or module that it imports, and its profiles."""
    blocks = [b for b in route.blocks_so_far if b.kind not in ("output", "parsed")]
    python = [b.text for b in blocks if program_kind(b) == "Python file"]
    modules = {name for text in python for name in imports_in(text)}
    modules.update(
        _commands_in(b.text for b in blocks if b in route.blocks or b.text not in python)
    )
    modules.update(["hpcguide.bundle"] if route.profile else ())
    words = {word for block in route.blocks for word in re.findall(r"[\w-]+", block.text)}
    named = [name for name in cluster_names() if name in words]
    profiles = [enforced_values(load_profile(name)) for name in named]
    return digest([_code_of(frozenset(modules)), profiles])


@functools.cache
def _code_of(modules: frozenset[str]) -> str:
    # Completion imports much of the package, but only when Tab is pressed.
    # No page starts a lab, or builds a site.
    left_out = ("clusters/profiles", "cli/completion.py", "cli/site.py", *_LABS_FILES)
    files = needed_by(modules, but_not=left_out)
    if "jobs/sources.py" in files:  # It reads the templates, whose scripts call commands too.
        templates = texts_below(sources.FOLDER)
        scripts = (text for name, text in templates.items() if not name.endswith(".py"))
        called = [*modules, "hpcguide.ddp", *_commands_in(scripts)]
        files = needed_by(called, but_not=left_out) | templates
    if "hpcguide.cli" in modules:
        files |= texts_below(PACKAGE / "cli/completion.py")
    return files_digest(files)


def _commands_in(scripts: Iterable[str]) -> Iterator[str]:
    """The modules of the commands that are called. `hpcguide --help` and the like need all."""
    commands = [path.stem for path in (PACKAGE / "cli").glob("[a-z]*.py")]
    for script in scripts:
        for call in _CALL.finditer(_COMMENT.sub("", script)):
            yield from ("hpcguide.__main__", "hpcguide.cli")
            names = commands if call["command"] in ("-", "$") else [call["command"]]
            yield from (f"hpcguide.cli.{name}" for name in names if name in commands)


@functools.cache
def _packaging() -> list[object]:
    """What pip reads to install hpcguide."""
    tables = tomllib.loads((SHIPPED / "pyproject.toml").read_text("utf-8"))
    tables["project"].pop("optional-dependencies")  # No page installs those.
    return [tables["build-system"], tables["project"], tables["tool"]["hatch"]]
