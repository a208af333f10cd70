"""Getting the command from the built site."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from browser.reading import copied
from selectolax.lexbor import LexborHTMLParser

from hpcguide.bundle import wheel
from hpcguide.website import EXAMPLE_HOST, wheel_path


def why_links_to(package, folder):
    """pip installs only our own wheel. The dependencies are those of the tests."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
    subprocess.run([*pip, "--target", folder, package], check=True)
    why = [sys.executable, "-m", "hpcguide", "why", "-"]
    log = "Disk quota exceeded"
    result = subprocess.run(why, cwd=folder, input=log, capture_output=True, text=True)
    return re.search("More: (.*)troubleshooting/#disk-quota", result.stdout)[1]


def test_the_block_has_the_sites_address_and_why_links_back_to_it(visit, built, tmp_path):
    folder, url = built
    page = visit("clusters/mila/get-the-command/", java_script_enabled=False)
    address = re.search(r"http\S+", page.locator(".block", has_text="pip install").inner_text())[0]
    assert address == url + wheel_path()
    assert why_links_to(address, tmp_path / "fetched") == url
    assert (
        "hpcguide/content/templates/gpu.sbatch.j2"
        in zipfile.ZipFile(folder / wheel_path()).namelist()
    )
    for file in (*folder.glob("clusters/**/index.html"), *folder.glob("clusters/*/*.md")):
        assert EXAMPLE_HOST not in file.read_text()


@pytest.mark.parametrize("site", ["https://example.org/guide/", None])
def test_a_wheel_that_was_copied_by_hand_links_to_the_site_that_made_it(site, tmp_path):
    (file := tmp_path / wheel_path().partition("/")[2]).write_bytes(wheel(site))
    assert why_links_to(file, tmp_path / "copied") == (site or "")


def test_a_site_that_was_built_with_no_address_shows_the_one_that_it_is_read_at(visit, built):
    folder, url = built
    shutil.copytree(folder / "clusters/fir/assets", folder / "a$(b)/clusters/fir/assets")
    text = (folder / "clusters/fir/get-the-command/index.html").read_text()
    unknown = f'<span data-own="site">https://{EXAMPLE_HOST}/</span>command/'
    (file := folder / "a$(b)/clusters/fir/get-the-command/index.html").parent.mkdir()
    file.write_text(text.replace(f"{url}command/", unknown))
    try:
        page = visit("a$(b)/clusters/fir/get-the-command/", may_log_errors=True)
        block = page.locator(".block", has_text="pip install")
        assert f"  {url}a%24%28b%29/{wheel_path()}\n" in copied(page, block)
    finally:
        shutil.rmtree(folder / "a$(b)")


def test_every_page_that_names_the_command_links_to_its_install(built):
    naming = 0
    for file in built[0].rglob("index.html"):
        article = LexborHTMLParser(file.read_text()).css_first("article")
        if re.search(r"hpcguide (new|check|why|net|lab|cluster)", article.text()):
            naming += 1
            assert article.css("a[href*='get-the-command/']"), file
    assert naming > 100
