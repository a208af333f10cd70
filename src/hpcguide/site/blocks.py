"""Blocks as HTML. Markdown sees only a placeholder for each, so it cannot alter their text."""

import re
from collections.abc import Mapping

from hpcguide.evidence.proofs import Proof
from hpcguide.pages.blocks import ANSWERS, PLACES, STEPS, Block
from hpcguide.pages.programs import program_kind
from hpcguide.pages.routes import Page, Route
from hpcguide.site.highlight import highlighted
from hpcguide.site.live import LiveBadge
from hpcguide.site.markup import render

PLACEHOLDER = "HPCGUIDEBLOCK"
_LONGEST_OPEN_FILE = 24


def with_placeholders(page: Page) -> str:
    text = page.text
    for number, block in reversed(list(enumerate(page.blocks))):
        prefix = re.split(r"```|~~~", text[slice(*block.span)], maxsplit=1)[0]
        gap = re.sub(r"[^>]", " ", prefix).rstrip()  # A blank line that stays inside a quotation.
        start, end = block.span
        text = f"{text[:start]}{gap}\n{prefix}{PLACEHOLDER}{number}\n{gap}{text[end:]}"
    return text


def with_fences(markdown: str, page: Page | None) -> str:
    """Put the blocks back as they were written."""
    text, blocks = (page.text, page.blocks) if page else ("", [])
    line = rf"(?m)^.*{PLACEHOLDER}(\d+)$"
    return re.sub(line, lambda found: text[slice(*blocks[int(found[1])].span)], markdown)


def with_blocks(
    page_html: str,
    route: Route,
    proofs: Mapping[Block, Proof],
    live: Mapping[Block, LiveBadge],
    badges_url: str,
) -> str:
    def frame(placeholder: re.Match[str]) -> str:
        block = route.page.blocks[int(placeholder[1] or placeholder[2])]
        code = highlighted(block, route.profile)
        return framed(block, proofs[block], code, badges_url, live.get(block))

    # As the only thing in a list item, it gets no paragraph.
    return re.sub(rf"<p>{PLACEHOLDER}(\d+)\s*</p>|(?<=<li>){PLACEHOLDER}(\d+)", frame, page_html)


def framed(
    block: Block, proof: Proof, code: str, badges_url: str, live: LiveBadge | None = None
) -> str:
    """`code` is the block's text as HTML. This adds its place, its badge and its notes."""
    return render(
        "block.html",
        block=block,
        proof=proof,
        live=live,
        code=code,
        place=PLACES.get(block.on or ""),
        step=STEPS.get(block.after or ""),
        questions=[ANSWERS[name] for name in block.answers],
        badges_url=badges_url,
        folded_lines=_folded_lines(block),
    )


def _folded_lines(block: Block) -> int:
    """The length of a file that is folded away. A job script never is: readers must change it."""
    lines = block.text.count("\n")
    folds = block.path and lines > _LONGEST_OPEN_FILE and program_kind(block) != "job script"
    return lines if folds else 0
