"""llms.txt, an index for language models, and each page as the Markdown that it links to."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from hpcguide.pages.matching import shown


def title_of(markdown: str) -> str | None:
    return next(iter(re.findall(r"(?m)^# (.+)", markdown)), None)


def llms_files(name: str, summary: str, pages: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """`pages` holds each one's Markdown, in order. Saved by its source's name, its links work."""
    sections: dict[str, list[str]] = {}
    for path, text in pages.items():
        section = path.partition("/")[0].capitalize() if "/" in path else "General"
        sections.setdefault(section, []).append(f"- [{title_of(text) or path}]({quote(path)})")
        yield path, shown(text).strip() + "\n"
    note = "Each code block says where it is typed, as in `{ on=login }`."
    parts = [f"# {name}", f"> {summary}", note]
    parts += ["\n".join([f"## {section}", "", *links]) for section, links in sections.items()]
    yield "llms.txt", "\n\n".join(parts) + "\n"
