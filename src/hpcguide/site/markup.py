"""The templates beside this file, which escape all that they are given."""

from pathlib import Path
from typing import Any

import jinja2

_LOADER = jinja2.FileSystemLoader(Path(__file__).parent)
_TEMPLATES = jinja2.Environment(
    loader=_LOADER, autoescape=True, trim_blocks=True, lstrip_blocks=True
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
