"""Expand a page's Jinja, and remember which source line each resulting line came from."""

import re
import traceback
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import jinja2.ext
import jinja2.loaders
from jinja2.lexer import Token, TokenStream

from hpcguide.errors import HpcguideError, guess
from hpcguide.jobs.sources import program
from hpcguide.pages.sources import Sources
from hpcguide.shipped import SHIPPED

# A tag rides at the end of each line through includes, and is cut off last.
_ORIGIN = re.compile("\x02([^\x03]*)\x03")
_UNDEFINED = re.compile(r"'(\w+)' is undefined|has no attribute '(\w+)'")
_MANUAL = "See docs/maintaining/write-a-page.md."
_RAW = "(To show {{ or {% as text, put it between {% raw %} and {% endraw %}.)"
_COMPILED: dict[tuple[Any, ...], Any] = {}


class PageError(HpcguideError):
    """A page is written wrongly. The message starts with the file and line to edit."""


class Line(NamedTuple):
    text: str
    origin: str


def _tagged(text: str, file: str | None, first_line: int) -> str:
    *lines, rest = text.split("\n")
    numbered = enumerate(lines, first_line)
    return "".join(f"{line}\x02{file}:{number}\x03\n" for number, line in numbered) + rest


def _printable(value: Any) -> Any:
    if callable(value) and not isinstance(value, jinja2.Undefined):
        raise TypeError(f"this is a function, so call it, with ( ) after its name. {_MANUAL}")
    return value


class _Origins(jinja2.ext.Extension):
    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type == "data":
                token = token._replace(value=_tagged(token.value, stream.name, token.lineno))
            yield token


class Expander(jinja2.Environment):
    """An include is looked for in each folder of `parts`, and then from the site's top."""

    def __init__(self, sources: Sources, parts: Sequence[str], names: Mapping[str, Any]) -> None:
        super().__init__(
            loader=jinja2.FunctionLoader(self._read),
            extensions=[_Origins],
            undefined=jinja2.StrictUndefined,
            finalize=_printable,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            # Jinja's own `{#` would open a comment in bash's ${#array[@]}.
            comment_start_string="{##",
            comment_end_string="##}",
        )
        self._sources, self._root, self._parts = sources, sources.root, parts
        self._found: dict[tuple[str, str], list[str]] = {}
        self.globals.update(names, snippet=self._snippet)

    def join_path(self, template: str, parent: str) -> str:
        """A part that includes its own name gets the part that it replaces."""
        if (key := (template, parent)) not in self._found:
            name = "/".join(jinja2.loaders.split_template_path(template))
            files = self._sources.find_all([*(f"{each}/{name}" for each in self._parts), name])
            names = [self._sources.shown(file) for file in files]
            is_a_part = parent in names and "_parts/" in parent
            self._found[key] = names[names.index(parent) + 1 :] if is_a_part else names
        if not self._found[key]:
            raise jinja2.TemplateNotFound(template)
        return self._found[key][0]

    def _read(self, name: str) -> tuple[str, str, None]:
        self._sources.included.add(file := self._root / name)
        return file.read_text("utf-8-sig"), str(file), None

    def compile(self, *arguments: Any, **options: Any) -> Any:
        """Every handbook has the same sources, so each is compiled once for all."""
        if (key := (*arguments, *options.items())) not in _COMPILED:
            _COMPILED[key] = super().compile(*arguments, **options)
        return _COMPILED[key]

    def expand(self, name: str, source: str, **names: Any) -> list[Line]:
        try:
            code = self.compile(source.removesuffix("\n") + "\n", name, str(self._root / name))
            text = self.template_class.from_code(self, code, self.make_globals(None)).render(names)
        except jinja2.TemplateSyntaxError as error:
            raise PageError(f"{error.name}:{error.lineno}: {error.message} {_RAW}") from None
        except (
            jinja2.TemplateError,
            HpcguideError,
            OSError,
            TypeError,
            ValueError,
            RecursionError,
        ) as error:
            place = self._place_of(error) or name
            via = "" if place.startswith(name) else f" It is included from {name}."
            raise PageError(f"{place}: {self.explained(error)}{via}") from None
        lines, origin = [], f"{name}:1"
        # Backwards: the lines that an expression made belong to the source line that it ends on.
        for raw in reversed(text.split("\n")):
            origin = tag[1] if (tag := _ORIGIN.search(raw)) else origin
            plain = _ORIGIN.sub("", raw)
            lines.append(Line(plain if plain.strip() else "", origin))
        return lines[::-1]

    def explained(self, error: Exception) -> str:
        if isinstance(error, jinja2.TemplateNotFound):
            folders = (top / each for top in self._sources.folders for each in self._parts)
            parts = (path.name for folder in folders for path in folder.glob("*.md"))
            looked = f"Looked in {', '.join(self._parts)}."
            return f"there is no part or file {error.name}. {guess(str(error.name), parts)}{looked}"
        if not (
            isinstance(error, jinja2.UndefinedError) and (found := _UNDEFINED.search(str(error)))
        ):
            return str(error)
        if found[1] == "cluster":
            return "only a handbook's page has a `cluster`. See the page's folder and `clusters:`."
        known = self.globals if found[1] else dir(self.globals.get("cluster"))
        name = found[1] or found[2]
        return f"{name!r} is undefined. {guess(name, set(known) - {name})}{_MANUAL}"

    def _snippet(self, name: str) -> str:
        """A file of snippets/, or one of the job templates' programs, exactly as it is."""
        if file := self._sources.find([f"snippets/{name}"]):
            origin, text = self._sources.shown(file), file.read_text("utf-8-sig")
        else:
            origin, text = self._sources.shown(SHIPPED / "templates" / name), program(name)
        return _tagged(text.rstrip("\n") + "\n", origin, 1).removesuffix("\n")

    def _place_of(self, error: Exception) -> str | None:
        """The innermost line of a page in a traceback. Jinja puts those there as frames."""
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            file = Path(frame.filename)
            if any(file.is_relative_to(top / "docs") for top in self._sources.folders):
                return f"{self._sources.shown(file)}:{frame.lineno}"
        return None
