"""Expand a page's Jinja, and remember which source line each resulting line came from."""

import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import jinja2.ext
from jinja2.lexer import Token, TokenStream

from hpcguide.clusters import Profile
from hpcguide.errors import HpcguideError

# Tags ride at the end of each line through includes and macros, and are cut off last.
_ORIGIN = re.compile("\x02([^\x03]*)\x03")
_CLUSTER = re.compile("\x04([^\x05]*)\x05")
_IN_MACRO = "via "

Body = Callable[[Profile], str]


class PageError(HpcguideError):
    """A page is written wrongly. The message starts with the file and line to edit."""


class Line(NamedTuple):
    text: str
    origin: str
    cluster: str | None


def _tagged(text: str, file: str, first_line: int) -> str:
    *lines, rest = text.split("\n")
    numbered = enumerate(lines, first_line)
    return "".join(f"{line}\x02{file}:{number}\x03\n" for number, line in numbered) + rest


def _untagged(text: str) -> str:
    return _CLUSTER.sub("", _ORIGIN.sub("", text))


class _Origins(jinja2.ext.Extension):
    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        previous, macro_depth = "", 0
        for token in stream:
            if previous == "block_begin":
                macro_depth += {"macro": 1, "endmacro": -1}.get(token.value, 0)
            if token.type == "data":
                file = f"{_IN_MACRO if macro_depth else ''}{stream.name}"
                token = token._replace(value=_tagged(token.value, file, token.lineno))
            previous = token.type
            yield token


class Expander:
    """Templates are named by their path from the project's root."""

    def __init__(self, root: Path, functions: Mapping[str, Any], guides: Sequence[Profile]) -> None:
        self._root, self._guides = root, guides
        self._pages: dict[str, str] = {}
        self._environment = jinja2.Environment(
            loader=jinja2.ChoiceLoader(
                [jinja2.DictLoader(self._pages), jinja2.FileSystemLoader(root, "utf-8-sig")]
            ),
            extensions=[_Origins],
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            # Jinja's own `{#` would open a comment in bash's ${#array[@]}.
            comment_start_string="{##",
            comment_end_string="##}",
        )
        self._environment.globals.update(functions, guides=guides, snippet=self._snippet)

    def expand(
        self, name: str, source: str, clusters: Sequence[Profile], **values: Any
    ) -> list[Line]:
        self._pages[name] = source if source.endswith("\n") else source + "\n"
        try:
            template = self._environment.get_template(name)
            per_cluster = _per_cluster(clusters, self._guides)
            text = template.render(values, clusters=clusters, per_cluster=per_cluster)
        except jinja2.TemplateSyntaxError as error:
            raise PageError(f"{error.name}:{error.lineno}: {error.message}") from None
        except (jinja2.TemplateError, HpcguideError, OSError) as error:
            missing = "there is no file " if isinstance(error, jinja2.TemplateNotFound) else ""
            raise PageError(f"{self._place_of(error, name)}: {missing}{error}") from None
        return _lines(text, name)

    def holds(self, condition: str, page: str, cluster: Profile) -> bool:
        """Whether a Jinja expression of a page's front matter is true of a cluster."""
        try:
            expression = self._environment.compile_expression(condition, undefined_to_none=False)
            return bool(expression(cluster=cluster))
        except (jinja2.TemplateError, TypeError) as error:
            raise PageError(f"{page}:1: `where` is no Jinja expression: {error}") from None

    def _snippet(self, name: str) -> str:
        """A file of snippets/, exactly as it is."""
        text = (self._root / "snippets" / name).read_text(encoding="utf-8-sig")
        return _tagged(text.rstrip("\n") + "\n", f"snippets/{name}", 1).removesuffix("\n")

    def _place_of(self, error: Exception, page: str) -> str:
        """The innermost template line in a traceback. Jinja puts those there as frames."""
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if frame.filename == "<template>":
                return f"{page}:{frame.lineno}"
            if not frame.filename.endswith(".py") and frame.filename.startswith(str(self._root)):
                return f"{Path(frame.filename).relative_to(self._root)}:{frame.lineno}"
        return page


def _per_cluster(clusters: Sequence[Profile], guides: Sequence[Profile]) -> Callable[..., str]:
    def per_cluster(caller: Body, others: Body | None = None) -> str:
        """Render a `call` body for each cluster: once if all agree, and otherwise as tabs.

        `others` gives the tab of each guide that the page is not offered for.
        """
        bodies = [(cluster, caller(cluster)) for cluster in clusters]
        offered = {cluster.name for cluster in clusters}
        bodies += [(each, others(each)) for each in guides if others and each.name not in offered]
        if len({_untagged(body) for _, body in bodies}) == 1:
            return bodies[0][1]
        tabs = [""]
        for cluster, body in bodies:
            # With no tab of their own, readers would be shown the first cluster's.
            nothing = f"Nothing is needed here on {cluster.title}.\n"
            lines = (body if _untagged(body).strip() else nothing).split("\n")
            tabs += [f'=== "{cluster.title}"', ""]
            tabs += [f"    {line}\x04{cluster.name}\x05" for line in lines]
        return "\n".join(tabs) + "\n"

    return per_cluster


def _lines(text: str, page: str) -> list[Line]:
    lines = []
    origin = caller = f"{page}:1"
    # Backwards: the lines that an expression made belong to the source line that it ends on.
    for raw in reversed(text.split("\n")):
        if (tag := _ORIGIN.search(raw)) and tag[1].startswith(_IN_MACRO):
            origin = f"{caller} ({tag[1]})"
        elif tag:
            origin = caller = tag[1]
        cluster, plain = _CLUSTER.search(raw), _untagged(raw)
        lines.append(Line(plain if plain.strip() else "", origin, cluster[1] if cluster else None))
    return lines[::-1]
