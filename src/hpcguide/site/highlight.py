"""A block's text as HTML: syntax colours, carried values, and the example user's names."""

import functools
import html
import itertools
from collections.abc import Iterator, Sequence

from pygments.lexers import TextLexer, find_lexer_class_by_name
from pygments.token import STANDARD_TYPES
from pygments.util import ClassNotFound

from hpcguide.clusters import Profile
from hpcguide.pages.blocks import Block
from hpcguide.pages.matching import MARK
from hpcguide.pages.saving import around_file
from hpcguide.site.own_names import examples_in, marked


def highlighted(block: Block, clusters: Sequence[Profile]) -> str:
    """`clusters` are those whose readers see the block. A file is inside its command."""
    pieces = MARK.split(block.source.removesuffix("\n")) if block.has_marks else [block.text[:-1]]
    # Text, then a mark's name and its example, and so on in turn.
    texts = [piece for index, piece in enumerate(pieces) if index % 3 != 1]
    classes = _token_classes("".join(texts), block.language)
    parts, start = [], 0
    for index, text in enumerate(texts):
        if index % 2:
            kind = "carried" if pieces[index // 2 * 3 + 1] else "varies"
            parts += [f'<mark class="{kind}">', *_code(text, [""] * len(text), clusters), "</mark>"]
        else:
            parts += _code(text, classes[start : start + len(text)], clusters)
        start += len(text)
    if not block.path:
        return "".join(parts)
    before, after = (html.escape(text, quote=False) for text in around_file(block))
    return f'{before}<span class="block__file">{"".join(parts)}\n</span>{after}'


def _code(text: str, classes: list[str], clusters: Sequence[Profile]) -> Iterator[str]:
    done = 0
    for start, end, kind in examples_in(text, clusters):
        yield from _spans(text[done:start], classes[done:start])
        yield marked(html.escape(text[start:end]), kind)
        done = end
    yield from _spans(text[done:], classes[done:])


@functools.cache  # Most blocks are the same in many tabs and guides.
def _token_classes(text: str, language: str) -> list[str]:
    """Pygments's CSS class for each character."""
    try:
        lexer = TextLexer() if language == "output" else find_lexer_class_by_name(language)()
    except ClassNotFound:
        lexer = TextLexer()
    classes: list[str] = []
    for _, kind, value in lexer.get_tokens_unprocessed(text + "\n"):
        # To bash a directive is a comment, but it is the last thing that should be shown faintly.
        plain = value.isspace() or value.startswith(("#SBATCH", "#PBS"))
        classes += ["" if plain else STANDARD_TYPES.get(kind, "")] * len(value)
    return classes + [""] * (len(text) - len(classes))


def _spans(text: str, classes: list[str]) -> Iterator[str]:
    for name, run in itertools.groupby(zip(classes, text, strict=True), key=lambda pair: pair[0]):
        escaped = html.escape("".join(character for _, character in run), quote=False)
        yield f'<span class="{name}">{escaped}</span>' if name else escaped
