"""Fill in one folder of the lab's configuration templates."""

import functools
import shlex
from pathlib import Path
from typing import Any

import jinja2

from hpcguide.bundle import is_a_leftover

_CONFIG = Path(__file__).parent / "config"


def _lua_string(text: str) -> str:
    escaped = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:03}"
        for byte in text.encode()
    )
    return f'"{"".join(escaped)}"'


@functools.cache
def _environment(folder: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_CONFIG / folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(quote=shlex.quote, lua=_lua_string)
    return environment


def render_folder(folder: str, **values: Any) -> dict[str, str]:
    """Each file of config/FOLDER, under the path that it has in /lab. _NAME is only included."""
    environment = _environment(folder)
    return {
        f"{folder}/{name.removesuffix('.j2')}": environment.get_template(name).render(values)
        for name in environment.list_templates()
        if not (name.startswith("_") or is_a_leftover(name))
    }
