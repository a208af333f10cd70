"""A notebook's cells are accounted for like any block."""

import json
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort

from hpcguide.evidence.proofs import Evidence, Proof
from hpcguide.pages.project import Project

# mkdocs-jupyter's own dependencies warn as they load.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

NOTEBOOK = (Path(__file__).parents[2] / "docs/how-to/first-notebook.ipynb").read_text()
OUTPUT = {"output_type": "stream", "name": "stdout", "text": "1"}
CONFIG = """
site_name: test
extra: {hide_pages: ["*"]}
theme: {name: material, font: false}
plugins: [hpcguide, mkdocs-jupyter: {include: ["*.ipynb"], ignore: ["*.md"], cache: false}]
"""
PAGE = """
```json { on=anywhere file=first.ipynb }
{% include "docs/first.ipynb" %}
```

```bash { on=anywhere }
jupyter nbconvert --execute first.ipynb
```
"""


def write(root, page=PAGE, notebook=NOTEBOOK):
    (root / "docs").mkdir(exist_ok=True)
    (root / "mkdocs.yml").write_text(CONFIG)
    (root / "docs/index.md").write_text(page)
    (root / "docs/first.ipynb").write_text(notebook)


def built(root):
    build(load_config(str(root / "mkdocs.yml")))
    return BeautifulSoup((root / "site/first/index.html").read_text(), "html.parser").article


def levels(page):
    return [block["data-evidence"] for block in page.select("[data-evidence]")]


def with_cell(**fields):
    notebook = json.loads(NOTEBOOK)
    notebook["cells"][1] |= fields
    return json.dumps(notebook) + "\n"


def test_cells_have_the_badge_of_their_run_until_the_notebook_changes(tmp_path):
    write(tmp_path)
    (route,) = Project(tmp_path).routes("index.md")
    Evidence(tmp_path).write(route, dict.fromkeys(route.blocks, Proof("ran")))

    page = built(tmp_path)
    cells = [cell for cell in json.loads(NOTEBOOK)["cells"] if cell["cell_type"] == "code"]
    shown = [code.get_text() for code in page.select("[data-evidence] pre")]
    assert shown == ["".join(cell["source"]) + "\n" for cell in cells]
    assert levels(page) == ["ran"] * 3
    assert not page(["script", "style"])

    write(tmp_path, notebook=with_cell(source="print('<b>edited</b>')"))
    assert levels(built(tmp_path)) == ["stale"] * 3


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"page": PAGE.replace("--execute ", "")}, "no page runs this notebook"),
        ({"page": PAGE.replace("%}\n", "%}\n\n{}\n")}, "no page runs"),
        (
            {"notebook": with_cell(outputs=[OUTPUT])},
            "it holds outputs",
        ),
        (
            {"notebook": NOTEBOOK.replace('"## Fit a line\\n"', '"    rm -r unrun\\n"')},
            "this shows as a code block",
        ),
    ],
)
def test_code_or_output_that_no_run_accounts_for_fails_the_build(tmp_path, caplog, files, message):
    write(tmp_path, **files)
    with pytest.raises(Abort):
        built(tmp_path)
    assert f"docs/first.ipynb: {message}" in caplog.text
