"""Expand a page's Jinja, and remember which source line each resulting line came from."""

import re
import traceback
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import jinja2.ext
from jinja2.lexer import Token, TokenStream

from hpcguide.errors import HpcguideError, guess
from hpcguide.jobs import sources

# A tag rides at the end of each line through includes, and is cut off last.
_ORIGIN = re.compile("\x02([^\x03]*)\x03")
_UNDEFINED = re.compile(r"'(\w+)' is undefined|has no attribute '(\w+)'")
_MANUAL = "See docs/maintaining/write-a-page.md."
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
    """An include is looked for in each folder of `parts`, and then from the project's root."""

    def __init__(self, root: Path, parts: Sequence[str], names: Mapping[str, Any]) -> None:
        super().__init__(
            loader=jinja2.FileSystemLoader(root, "utf-8-sig"),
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
        self._root, self._parts = root, parts
        self.globals.update(names, snippet=self._snippet)

    def join_path(self, template: str, parent: str) -> str:
        paths = (f"{folder}/{template}" for folder in self._parts)
        return next((path for path in paths if (self._root / path).is_file()), template)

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
            raise PageError(f"{error.name}:{error.lineno}: {error.message}") from None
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
            parts = (path.name for each in self._parts for path in (self._root / each).glob("*.md"))
            looked = f"Looked in {', '.join(self._parts)}."
            return f"there is no part or file {error.name}. {guess(str(error.name), parts)}{looked}"
        if not (
            isinstance(error, jinja2.UndefinedError) and (found := _UNDEFINED.search(str(error)))
        ):
            return str(error)
        if found[1] == "cluster":
            return (
                "only a handbook's page has a `cluster`. Put `clusters: all` in its front matter."
            )
        known = self.globals if found[1] else dir(self.globals.get("cluster"))
        name = found[1] or found[2]
        return f"{name!r} is undefined. {guess(name, set(known) - {name})}{_MANUAL}"

    def _snippet(self, name: str) -> str:
        """A file of snippets/, or one of the job templates' programs, exactly as it is."""
        if (path := self._root / "snippets" / name).exists():
            origin, text = f"snippets/{name}", path.read_text("utf-8-sig")
        else:
            origin, text = name, sources.program(name)
        return _tagged(text.rstrip("\n") + "\n", origin, 1).removesuffix("\n")

    def _place_of(self, error: Exception) -> str | None:
        """The innermost line of a page in a traceback. Jinja puts those there as frames."""
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if Path(frame.filename).is_relative_to(self._root / "docs"):
                return f"{Path(frame.filename).relative_to(self._root)}:{frame.lineno}"
        return None
