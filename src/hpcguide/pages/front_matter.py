"""Read a page's file: the settings at its top, and the text below them."""

import re
from pathlib import Path
from typing import Any

import yaml

from hpcguide.errors import guess
from hpcguide.pages.expand import PageError

_FRONT_MATTER = re.compile(r"\A---\n(.*?\n)---\n", re.DOTALL)
_LISTS = ("parts", "needs", "better_with")
_KEYS = ("clusters", "where", "layer", *_LISTS)


def read_page(file: Path, origin: str) -> tuple[str, dict[str, Any]]:
    """The text, in which blank lines keep the place of the front matter, and the latter."""
    try:
        text = file.read_text(encoding="utf-8-sig")
        front = _FRONT_MATTER.match(text)
        settings = dict((front and yaml.safe_load(front[1])) or {})
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise PageError(f"{origin}:{line}: this is not UTF-8. Save it as that.") from None
    except (ValueError, TypeError, yaml.YAMLError) as error:
        problem = getattr(error, "problem", "each line must be `key: value`")
        raise PageError(f"{origin}:1: bad front matter: {problem}.") from None
    for key in (key for key in settings if key not in _KEYS and guess(str(key), _KEYS)):
        raise PageError(f"{origin}:1: bad front matter: {key}. {guess(str(key), _KEYS)}")
    for key in (key for key in _LISTS if not isinstance(settings.get(key, []), list)):
        raise PageError(f"{origin}:1: `{key}` is a list. Write {key}: [{settings[key]}]")
    return _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text), settings
