"""A lab's site of one cluster, whose handbook is at the top."""

import subprocess

from browser.reading import copied, settled
from checkout import SITE
from playwright.sync_api import expect

from hpcguide.website import wheel_path


def test_the_forms_run_and_the_install_block_has_the_sites_address(visit, built, tmp_path):
    folder, url = built
    subprocess.run([*SITE, "init", ".", "--cluster=mila"], cwd=tmp_path, check=True)
    hidden = "extra: {hide_pages: [how-to/*, recipes/*, troubleshooting.md]}"
    (tmp_path / "mkdocs.yml").write_text(hidden)
    subprocess.run([*SITE, "build"], cwd=tmp_path, check=True)
    (link := folder / "own").symlink_to(tmp_path / "site")
    try:
        page = visit("own/job-scripts/")
        page.get_by_label("Your script").fill("#!/bin/bash\n#SBATCH --partition=unkilable\n")
        settled(page)
        expect(page.locator(".script-box__answer")).to_contain_text("unkillable")
        expect(page.locator(".switch")).to_be_hidden()
        page = visit("own/get-the-command/")
        block = page.locator(".block", has_text="pip install")
        assert f"  {url}own/{wheel_path()}\n" in copied(page, block)
    finally:
        link.unlink()
