"""Touch-ups of a page's HTML that Markdown cannot ask for."""

import re

_INLINE_CODE = re.compile(r"(?<!<pre>)<code>[^\n]*?</code>")
_OPTION = re.compile(r"(?<=[\s>])--?[A-Za-z][\w-]*")
_ALSO_SEEN = re.compile(r'</h3>\n<p class="also-seen">(.*)</p>')


def with_unbroken_options(page_html: str) -> str:
    """Browsers would break `--time` after its dashes. Call it before the blocks are put in."""
    return _INLINE_CODE.sub(
        lambda code: _OPTION.sub(r'<span class="option">\g<0></span>', code[0]), page_html
    )


def with_messages_in_headings(page_html: str) -> str:
    """The search ranks by headings, so an error's other wordings go there, but not in the menu."""
    return _ALSO_SEEN.sub(r' <small class="also-seen">\1</small></h3>', page_html)
