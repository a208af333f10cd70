"""The folder of templates: their Jinja environment, and the files that go with a script."""

import functools
import json
import textwrap
from collections.abc import Sequence

import jinja2

from hpcguide.jobs.catalog import Example
from hpcguide.jobs.chunks import walltime
from hpcguide.jobs.images import DOWNLOAD_COMMANDS
from hpcguide.jobs.quoting import for_bash, for_torchrun
from hpcguide.jobs.torch_builds import NGC_IMAGE
from hpcguide.shipped import PACKAGE, SHIPPED

REQUIREMENTS, PYPROJECT, DDP = "requirements.txt", "pyproject.toml", "ddp.py"
FOLDER = SHIPPED / "templates"


def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


def program(name: str) -> str:
    return (PACKAGE / name if name == DDP else FOLDER / name).read_text(encoding="utf-8")


def packages(example: Example, torch: Sequence[str], *, for_uv: bool) -> dict[str, str]:
    """The file that lists an example's packages. `torch` holds the lines that stand for that."""
    groups = (torch if package == "torch" else [package] for package in example.packages)
    lines = [line for group in groups for line in group]
    if for_uv:
        links = [line.split()[1] for line in lines if line.startswith("--find-links")]
        names = [line for line in lines if line[0].isalpha()]
        text = template("pyproject.toml.j2").render(names=json.dumps(names), links=links)
        return {PYPROJECT: text}
    return {REQUIREMENTS: "".join(f"{line}\n" for line in lines)} if lines else {}


def as_comment(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# ")


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        comment_start_string="<#",
        comment_end_string="#>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(for_bash=for_bash, for_torchrun=for_torchrun, walltime=walltime)
    environment.filters.update(as_comment=as_comment)
    environment.globals.update(ngc_image=NGC_IMAGE, download_commands=DOWNLOAD_COMMANDS)
    return environment
