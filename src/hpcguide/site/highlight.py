"""A block's text as HTML: syntax colours, wildcards, and the example user's names."""

import functools
import html
import itertools
import re
from collections.abc import Iterator

from pygments.lexers import TextLexer, find_lexer_class_by_name
from pygments.token import STANDARD_TYPES, Name, Operator, Punctuation
from pygments.util import ClassNotFound

from hpcguide.clusters import Profile
from hpcguide.pages.blocks import Block
from hpcguide.pages.matching import MARK
from hpcguide.pages.saving import around_file
from hpcguide.site.own_names import example_names, marked


def highlighted(block: Block, cluster: Profile | None) -> str:
    """A file is inside the command that writes it."""
    text, names = block.source.removesuffix("\n"), example_names(cluster)
    if block.kind == "output":
        varying = MARK.sub(
            r'<mark class="varies">\g<example></mark>', html.escape(text, quote=False)
        )
        return re.sub(names, marked, varying)
    code = _code(text, block.language, names)
    if not block.path:
        return code
    before, after = (html.escape(text, quote=False) for text in around_file(block))
    return f'{before}<span class="block__file">{code}\n</span>{after}'


@functools.cache  # Most blocks are the same on many pages, and in many handbooks.
def _code(text: str, language: str, names: str) -> str:
    classes, parts, done = _token_classes(text, language), list[str](), 0
    for name in re.finditer(names, text):
        parts += [*_spans(text[done : name.start()], classes[done : name.start()]), marked(name)]
        done = name.end()
    return "".join([*parts, *_spans(text[done:], classes[done : len(text)])])


@functools.cache
def _token_classes(text: str, language: str) -> list[str]:
    """Pygments's CSS class for each character."""
    try:
        lexer = find_lexer_class_by_name(language)()
    except ClassNotFound:
        lexer = TextLexer()
    classes: list[str] = []
    for _, kind, value in lexer.get_tokens_unprocessed(text + "\n"):
        # To bash a directive is a comment, but it is the last thing that should be shown faintly.
        plain = value.isspace() or value.startswith(("#SBATCH", "#PBS"))
        # These are most tokens, and have next to no colour. Their tags would double a page.
        plain = plain or kind in (Name, Operator, Punctuation)
        classes += ["" if plain else STANDARD_TYPES.get(kind, "")] * len(value)
    return classes + [""] * (len(text) - len(classes))


def _spans(text: str, classes: list[str]) -> Iterator[str]:
    for name, run in itertools.groupby(zip(classes, text, strict=True), key=lambda pair: pair[0]):
        escaped = html.escape("".join(character for _, character in run), quote=False)
        yield f'<span class="{name}">{escaped}</span>' if name else escaped
