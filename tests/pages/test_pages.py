"""From a page's source to its blocks."""

import re
from pathlib import Path

import pytest

from hpcguide.pages.expand import PageError
from hpcguide.pages.project import Project


def test_each_line_knows_its_source_through_includes_and_snippets(site):
    site.write("snippets/two.sh", "echo ${#a[@]} {{ raw }}\necho two\n")
    site.write(
        "docs/_parts/part.md",
        "{% if true %}\nText.\n{% endif %}\n"
        "```bash { on=anywhere }\necho one\n{{ snippet('two.sh') }}\n```\n",
    )
    site.write("docs/page.md", '---\ntitle: x\n---\n{% include "docs/_parts/part.md" %}\n')
    (block,) = site.route("page.md").blocks
    assert block.text == "echo one\necho ${#a[@]} {{ raw }}\necho two\n"
    assert block.origin == "docs/_parts/part.md:4"
    assert block.line_origins == ("docs/_parts/part.md:5", "snippets/two.sh:1", "snippets/two.sh:2")


def test_a_page_saved_on_windows_gives_the_same_blocks(site):
    site.write("docs/page.md", "---\ntitle: x\n---\n```bash { on=anywhere }\necho one\n```\n")
    clean = list(site.route("page.md").keys.values())
    page = site.root / "docs/page.md"
    page.write_bytes(b"\xef\xbb\xbf" + page.read_bytes().replace(b"\n", b"\r\n"))
    assert list(site.route("page.md").keys.values()) == clean


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ("```bash\nls\n```", "does not say where it is typed"),
        ('```bash title="x"\nls\n```', "does not say where it is typed"),
        ("~~~\nls\n~~~", "does not say where it is typed"),
        ("```bash { on=logn }\nls\n```", "Did you mean 'login'"),
        ("```bash { on=anywhere fials }\nls\n```", "Did you mean 'fails'"),
        ("```bash { on=anywhere fails=no }\nls\n```", "takes no value"),
        ("```bash { on=anywhere timeout=soon }\nls\n```", "whole number"),
        ("```bash { on=anywhere fails }\nls\n```", "followed by the output"),
        ("```bash { on=anywhere }\nls", "never closed"),
        ("```bash { on=login }\nls\n```", "needs a cluster"),
        ("```bash { on=anywhere }\ncat [[job=1]]\n```", "a reader would have to edit"),
        ("```toml { on=anywhere }\na = 1\n```", "file=PATH"),
        ("```output\nhello\n```", "must follow a command"),
        ("```output\n...\n[[=1]]\n```", "proves nothing"),
        ("{{ clustre.name }}", "'clustre' is undefined"),
        ("{% if %}", "Expected an expression"),
        ('{% include "docs/_gone.md" %}', "no part or file docs/_gone.md"),
    ],
)
def test_a_fault_is_reported_at_its_line(site, blocks, message):
    site.write("docs/page.md", f"# Title\n\n{blocks}\n")
    with pytest.raises(PageError, match=rf"^docs/page\.md:3: .*{message}"):
        site.route("page.md")


def test_a_fence_inside_a_longer_one_is_text(site):
    inner = "```bash { on=login }\nls [[job=1]]\n```\n"
    site.write("docs/page.md", f'````markdown {{ on=checkout parsed="an example" }}\n{inner}````\n')
    assert [block.text for block in site.route("page.md").blocks] == [inner]


def test_the_handbooks_have_no_block_that_the_sybil_for_python_3_10_would_misread():
    """It misses a fence after `>` or a list's marker, and lets one with a language end a block."""
    project = Project(Path(__file__).parents[2])
    for cluster in project.clusters:
        for route, block in ((r, b) for r in project.routes_of(cluster) for b in r.page.blocks):
            text = route.page.text[slice(*block.span)]
            fence = re.match(r"[ \t]*(`{3,}|~{3,})", text)
            assert fence, block.origin
            assert text.count(fence[1]) == 2, block.origin
