"""Follow "Add a cluster" in a fork, from an invented cluster's saved output to its handbook."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from hpcguide.pages.project import Project

ROOT = Path(__file__).parents[3]
# What each session runs, once it has installed what this Python has already.
NOX = """#!/bin/bash
case $2 in
    slurm) exec python -m hpcguide.verify "${@:4}" ;;
    docs) exec python -m hpcguide.site build ;;
    *) exit 2 ;;
esac
"""


@pytest.mark.lab
def test_the_page_leads_to_a_verified_handbook_with_nothing_but_a_profile(tmp_path):
    for name in ("docs", "snippets", "templates"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "mkdocs.yml", tmp_path)
    (tmp_path / "nox").write_text(NOX)
    (tmp_path / "nox").chmod(0o755)
    env = {name: value for name, value in os.environ.items() if name != "CI"}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"

    over_ssh, *blocks = Project(ROOT).route("maintaining/add-a-cluster.md", None).blocks
    assert over_ssh.text.endswith("> slurm.txt\n")
    shutil.copy(Path(__file__).with_name("juniper.txt"), tmp_path / "slurm.txt")
    for block in blocks:
        if block.file:
            (tmp_path / block.file).write_text(block.text)
            continue
        command = ["bash", "-ec", f"exec 2>&1\n{block.text}"]
        result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout

    pages = tmp_path.glob("site/clusters/ours/**/index.html")
    guide = BeautifulSoup("".join(map(Path.read_text, pages)), "html.parser")
    blocks = guide.select("[data-evidence]:not(.script-box *)")  # That one holds a reader's script.
    levels = [block["data-evidence"] for block in blocks]
    assert set(levels) == {"ran", "stand-in", "output"}
    assert levels.count("ran") > 40
    for text in ("HostName login.ours.example", "--gres=gpu:a40:2", "--parsable multi-node.sbatch"):
        assert text in guide.get_text()
    home = BeautifulSoup((tmp_path / "site/index.html").read_text(), "html.parser")
    assert home.select("a[href='clusters/ours/']")
