"""The box that checks a reader's own script."""

import json

from browser.reading import copied, downloaded, settled
from click.testing import CliRunner
from playwright.sync_api import expect

from hpcguide.cli import main

FAULTY = """#!/bin/bash
#SBATCH \u2013time=03:00:00
#SBATCH --gres=gpu:v100l:1 # <img src=x>
python train.py
#SBATCH --mem=4G
"""


def test_findings_are_the_commands_beside_their_lines_and_a_file_is_mended(visit, tmp_path):
    page = visit("clusters/fir/job-scripts/")
    box, answer = page.get_by_label("Your script"), page.locator(".script-box__answer")
    box.fill(FAULTY)
    settled(page)
    printed = CliRunner().invoke(main, ["check", "--cluster=fir", "--json", "-"], input=FAULTY)
    findings = json.loads(printed.stdout)[0]["findings"]
    assert len(findings) == answer.locator(".finding").count() >= 3
    for finding in findings:
        item = answer.locator("li", has_text=f"[{finding['rule']}]")
        expect(item).to_contain_text(finding["message"])
        expect(item.locator("samp")).to_have_text(FAULTY.split("\n")[finding["line"] - 1])
    mended = page.locator(".script-box .block")
    assert copied(page, mended) == FAULTY.replace("\u2013", "--")

    file = tmp_path / "mine.sh"
    file.write_bytes(b"\xef\xbb\xbf" + FAULTY.replace("\n", "\r\n").encode() + b"echo \xe9\r\n")
    page.get_by_label("Or its file").set_input_files(file)
    expect(answer).to_contain_text("[dos-line-endings]")
    CliRunner().invoke(main, ["check", "--fix", str(file)])
    save = mended.get_by_role("button", name="Download")
    assert downloaded(page, save) == ("mine.sh", file.read_bytes())

    box.fill(page.locator("[data-part=script] .block__file").text_content())
    expect(answer).to_contain_text("Nothing found")
    expect(mended).to_be_hidden()
    box.fill("a\0b")
    expect(answer).to_contain_text("binary")
    box.fill("#" * 200_001)
    expect(answer).to_contain_text("That is over 200 kB")
