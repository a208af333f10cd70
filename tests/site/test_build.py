"""The built HTML holds exactly the blocks that the runner accounts for."""

import re
import subprocess
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from checkout import SITE

from hpcguide.evidence.proofs import Evidence, Proof
from hpcguide.pages.project import Project

ROOT = Path(__file__).parents[2]
CONFIG = "site_name: test\nextra:\n  hide_pages: ['*']\n"
EVERY_KIND = """
??? note "Folded"

    ```bash { on=anywhere }
    echo 'in a <b>tab</b> &amp; *more*'
    ```

!!! note

    Text right above.
    ```bash { on=anywhere }
    cat <<EOF
    \ttabbed

      indented
    EOF
    ```

{% include "docs/_parts/part.md" %}

```bash title="A <title>" on=anywhere
echo titled one
```

```output
[[word=titled]] one
```

1. In a list:

    ~~~bash { on=anywhere }
    echo titled again
    ~~~

> ```bash { on=anywhere }
> echo quoted
> ```
"""
TEXTS = [
    "echo 'in a <b>tab</b> &amp; *more*'\n",
    "cat <<EOF\n\ttabbed\n\n  indented\nEOF\n",
    "echo included\n",
    "echo titled one\n",
    "titled one\n",
    "echo titled again\n",
    "echo quoted\n",
]


def write(root, page):
    (root / "docs/_parts").mkdir(parents=True, exist_ok=True)
    (root / "mkdocs.yml").write_text(CONFIG)
    (root / "docs/_parts/part.md").write_text("```bash { on=anywhere }\necho included\n```\n")
    (root / "docs/index.md").write_text(page)


def build(root):
    command = [*SITE, "build"]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)


def built(root, page="index.html"):
    result = build(root)
    assert result.returncode == 0, result.stderr
    return BeautifulSoup((root / "site" / page).read_text(), "html.parser")


def test_every_kind_of_block_is_found_and_shown_with_its_text_and_badge(tmp_path):
    write(tmp_path, EVERY_KIND)
    (route,) = Project(tmp_path).routes("index.md")
    assert [block.text for block in route.blocks] == TEXTS
    Evidence(tmp_path).write(route, dict.fromkeys(route.blocks, Proof("ran")))
    write(tmp_path, EVERY_KIND.replace("echo titled", "echo  titled"))

    page = built(tmp_path)
    assert [code.get_text().replace("echo  ", "echo ") for code in page.select("pre")] == TEXTS
    levels = [block["data-evidence"] for block in page.select("[data-evidence]")]
    assert levels == ["ran"] * 3 + ["stale"] * 4
    assert len(page.select("details .block, .admonition .block, li .block")) == 3
    assert "A <title>" in page.select(".block__place")[3].get_text()
    assert [mark.get_text() for mark in page.select("mark.varies")] == ["titled"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("    rm -r indented", "shows as a code block"),
        ("<pre>rm -r raw</pre>", "shows as a code block"),
        ("    ```bash { on=anywhere }\n    ls\n    ```", "shows as a code block"),
        ("<!--\n```bash { on=anywhere }\nls\n```\n-->", "does not show this block"),
        ('<div data-evidence="ran"><pre>ls</pre></div>', "written by hand"),
    ],
)
def test_code_that_the_runner_does_not_account_for_fails_the_build(tmp_path, source, message):
    write(tmp_path, f"# Title\n\n{source}\n")
    result = build(tmp_path)
    assert result.returncode == 1
    assert "docs/index.md" in result.stderr
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_a_page_has_one_edit_link(tmp_path):
    write(tmp_path, '# Title\n\n## One\n\n{% include "part.md" %}\n\n## Two\n\nOwn.\n')

    def links():
        return [link["href"] for link in built(tmp_path).select(".md-content__button")]

    assert links() == ["source/docs/index.md.txt"]
    assert "Own." in (tmp_path / "site/source/docs/index.md.txt").read_text()
    (tmp_path / "mkdocs.yml").write_text(CONFIG + "  edit_url: https://x.test/{path}")
    assert links() == ["https://x.test/docs/index.md"]


def test_a_new_page_joins_the_menu_and_its_links_stay_in_the_handbook_where_they_can(site):
    nav = "plugins: {hpcguide: {handbook_nav: [index.md, How to: [how-to/b.md], help.md]}}"
    site.write("mkdocs.yml", CONFIG + nav)
    site.write("docs/index.md", "# Front door { #a }\n")
    for name in ("reference/manual", "how-to/b", "clusters/fir/index", "clusters/mila/index"):
        site.write(f"docs/{name}.md", f"# {name} {{ #a }}\n")
    site.write("docs/clusters/fir/map.svg", "<svg/>")
    site.write("docs/clusters/mila/how-to/a.md", "# With no map\n")
    site.write(
        "docs/_parts/links.md", "[x](/index.md#a) [x](/reference/manual.md#a) ![x](../map.svg)\n"
    )
    site.write(
        "docs/how-to/a.md",
        '# A\n[x](b.md) [x](../clusters/mila/index.md)\n{% include "links.md" %}',
    )
    page = built(site.root, "clusters/fir/how-to/a/index.html")
    links = [link["href"] for link in page.select("article > p a")]
    assert links == [
        "../b/",
        "../../../../clusters/mila/",
        "../../#a",
        "../../../../reference/manual/#a",
    ]
    section = page.select(".md-nav--primary .md-nav__item--nested li > a")
    assert [link.get_text().strip() for link in section] == ["how-to/b", "A"]
    assert [path.parent.name for path in site.root.glob("site/**/map.svg")] == ["fir"]

    site.edit("docs/_parts/links.md", "[x](/index.md#a)", "[Nibi's](/clusters/nibi/index.md)")
    assert "Nibi's <a" in str(built(site.root, "clusters/fir/how-to/a/index.html"))

    site.edit("docs/_parts/links.md", "/reference/manual.md", "manual.md")
    message = "links.md:1: there is no page how-to/manual.md. Did you mean /reference/manual.md?"
    assert message in build(site.root).stderr


def test_the_manual_lists_every_part_that_a_cluster_can_add():
    pages = (path for path in ROOT.glob("docs/**/*.md") if "alliance-general" not in path.parts)
    optional = re.findall(
        r'include "([\w-]+\.md)" ignore missing', "".join(map(Path.read_text, pages))
    )
    manual = (ROOT / "docs/maintaining/write-a-page.md").read_text()
    internal = {"avail-wheels.md", "other-refusals.md"}
    assert {name for name in optional if f"`{name}`" not in manual} == internal
