"""A notebook as a page: mkdocs-jupyter renders it, and its cells take the badge of their run."""

import json
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import quote

from bs4 import BeautifulSoup

from hpcguide.evidence.proofs import Evidence, Proof
from hpcguide.pages.blocks import Block
from hpcguide.pages.expand import Line, PageError
from hpcguide.pages.project import Project
from hpcguide.pages.routes import Page, Route
from hpcguide.pages.sources import address_of
from hpcguide.site.audit import audit_page
from hpcguide.site.blocks import framed


class Notebook(NamedTuple):
    """`page` has its code cells as blocks, and `proof` is of its run, on the page at `run_on`."""

    page: Page
    proof: Proof
    run_on: str


def notebooks_of(project: Project, routes: Iterable[Route]) -> dict[str, Notebook]:
    """Those that these pages include, by address."""
    found = {}
    for route in routes:
        for index, file in enumerate(route.page.blocks):
            if not (source := file.line_origins[0].rpartition(":")[0]).endswith(".ipynb"):
                continue
            runs = [
                b for b in route.blocks[index:] if {"--execute", file.file} <= {*b.text.split()}
            ]
            if not runs or file.text.strip() != (project.root / source).read_text("utf-8").strip():
                raise PageError(
                    f"{source}: no page runs this notebook. Include it, unchanged, in a block with "
                    "file=NAME, and follow that with `jupyter nbconvert --execute NAME`."
                )
            name = project.sources.relative(source).removeprefix("docs/")
            page, proofs = _page(source, name, file.text), Evidence(project.root).proofs(route)
            found[page.address] = Notebook(page, proofs[runs[0]], route.page.address)
    return found


def _page(origin: str, name: str, text: str) -> Page:
    try:
        cells = json.loads(text)["cells"]
        texts = [(cell["cell_type"], "".join(cell["source"]).strip("\n")) for cell in cells]
    except (ValueError, KeyError, TypeError) as error:
        raise PageError(f"{origin}: this is not a notebook: {error}") from None
    if any(cell.get("outputs") for cell in cells):
        raise PageError(f"{origin}: it holds outputs, which no run has checked. Clear them.")
    code = (f"{each}\n" for kind, each in texts if kind == "code")
    blocks = [Block("python", each, origin, (), (0, 0), "compute") for each in code]
    prose = [Line(text, origin) for kind, text in texts if kind != "code"]
    return Page(name, address_of(name), {}, prose, blocks)


def with_notebook(html: str, notebook: Notebook, badges_url: str) -> str:
    page, proof, _ = notebook
    soup = BeautifulSoup(html, "html.parser")
    # These weigh 600 kB and call other hosts. The site has colours and a copy button of its own.
    for asset in soup(["script", "style"]):
        asset.decompose()
    for link in soup.select("a.anchor-link"):
        link["class"] = "headerlink"
    for box in soup.select("[tabindex]"):
        del box["tabindex"]
    for cell, block in zip(soup.select(".jp-CodeMirrorEditor"), page.blocks, strict=False):
        code = "".join(pre.decode_contents() for pre in cell("pre")).removesuffix("\n")
        cell.replace_with(BeautifulSoup(framed(block, proof, code, badges_url), "html.parser"))
    audit_page(html := str(soup), page)
    file = quote(PurePosixPath(page.name).name)  # `include_source` puts it beside its page.
    button = f'<a class="md-button" href="{file}" download>Download this notebook</a>'
    return html.replace("</h1>", f"</h1>\n<p>{button}</p>", 1)
