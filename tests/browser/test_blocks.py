"""Blocks and downloads, and reading on a phone."""

import subprocess
from pathlib import Path

import pytest
from browser.reading import copied, downloaded, file_block, shown
from bs4 import BeautifulSoup
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
PHONE = {"width": 375, "height": 667}


def test_copy_gives_a_command_that_writes_the_file_even_while_it_is_folded(visit, tmp_path):
    for path, name in (("storage", "data/points.csv"), ("several-gpus", "ddp.py")):
        page = visit(f"clusters/fir/{path}/")
        block = file_block(page, name)
        subprocess.run(["bash", "-ec", copied(page, block)], cwd=tmp_path, check=True)
        assert (tmp_path / name).read_text() == shown(block) == copied(page, block, "File only")
    expect(file_block(page, "ddp.py").locator("pre")).to_be_hidden()
    assert (tmp_path / "ddp.py").read_text() == (ROOT / "src/hpcguide/ddp.py").read_text()


def test_no_job_script_is_cut_off_or_folded(visit):
    scripts = visit("clusters/lrz/").locator("pre > code", has_text="#SBATCH")
    is_whole = "(all) => all.map((c) => c.checkVisibility() && c.scrollHeight <= c.clientHeight)"
    assert set(scripts.evaluate_all(is_whole)) == {True}


def test_the_notebooks_page_offers_the_notebook(visit):
    page = visit("clusters/mila/how-to/first-notebook/")
    notebook = ROOT / "docs/how-to/first-notebook.ipynb"
    link = page.get_by_role("link", name="Download this notebook")
    assert downloaded(page, link) == (notebook.name, notebook.read_bytes())


@pytest.mark.parametrize("cluster", ["lrz", "nscc"])
def test_on_a_phone_no_code_is_covered_no_label_tiny_and_no_option_broken(visit, cluster):
    page = visit(f"clusters/{cluster}/", viewport=PHONE)
    overlaps = """(buttons) => buttons.map((button) => {
        const code = button.closest(".block").querySelector(":scope > .highlight, summary");
        return button.getBoundingClientRect().bottom > code.getBoundingClientRect().top;
    })"""
    assert set(page.locator(".block button").evaluate_all(overlaps)) == {False}
    page.goto(f"clusters/{cluster}/nodes/")
    sizes = "(all) => all.map((t) => parseFloat(getComputedStyle(t).fontSize) * t.getScreenCTM().a)"
    assert min(page.locator(".diagram text").evaluate_all(sizes)) >= 13
    page.goto(f"clusters/{cluster}/jobs/")
    options = page.locator("article p code:visible", has_text="-")
    starts = """(all) => all.filter((code) => /^--?[a-z]/.test(code.textContent)).map((code) => {
        const range = document.createRange();
        const text = document.createTreeWalker(code, NodeFilter.SHOW_TEXT).nextNode();
        range.setStart(text, 0);
        range.setEnd(text, text.data.match(/^[\\w-]+/)[0].length);
        return range.getClientRects().length;
    })"""
    assert set(options.evaluate_all(starts)) == {1}


def test_only_blocks_on_the_cluster_say_no_gpu(built):
    page = BeautifulSoup(
        (built[0] / "clusters/fir/interactive/index.html").read_text(), "html.parser"
    )
    blocks = page.select(".block[data-evidence=ran]")
    says = {(b["data-on"], "no GPU" in b.select_one(".block__badge").text) for b in blocks}
    assert says == {("laptop", False), ("login", True), ("compute", True)}


@pytest.mark.parametrize(
    ("start", "query", "address"),
    [
        ("", "beluga", "clusters/retired/"),
        ("clusters/fir/jobs/", "longest job", "fir/?h=longest+job#at-a-glance"),
    ],
)
def test_search_finds_what_newcomers_type(visit, start, query, address):
    page = visit(start, search=True)
    page.get_by_role("textbox", name="Search").press_sequentially(query)
    first = page.locator(".md-search-result__item:nth-child(-n+3)")
    expect(first.locator(f"a[href*='{address}']").first).to_be_visible()


def test_a_table_that_is_wider_than_the_screen_says_so(visit):
    hint = "(table) => getComputedStyle(table, '::before').content"
    for width, scrolls in ((375, True), (1400, False)):
        page = visit("clusters/mila/jobs/", viewport={"width": width, "height": 667})
        table = page.locator(".md-typeset__scrollwrap", has_text="Gives way to")
        expect(table).to_have_class("md-typeset__scrollwrap" + " is-wide" * scrolls)
        assert ("Scroll sideways" in table.evaluate(hint)) == scrolls
