"""Follow "Add a cluster", from an invented cluster's saved output to its own site."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from checkout import ROOT, SITE

from hpcguide.pages.project import Project

OVER_SSH, DRAFT, PROFILE, PROVE, BY_HAND = (
    Project(ROOT).route("maintaining/add-a-cluster.md", None).blocks
)


def follow(folder, *blocks):
    env = {name: value for name, value in os.environ.items() if name != "CI"}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    for block in blocks:
        if block.file:
            (folder / block.file).parent.mkdir(exist_ok=True)
            (folder / block.file).write_text(block.text)
            continue
        command = ["bash", "-ec", f"exec 2>&1\n{block.text}"]
        result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout


@pytest.mark.lab
def test_the_page_leads_to_a_verified_handbook_with_nothing_but_a_profile(tmp_path):
    assert OVER_SSH.text.endswith("> slurm.txt\n")
    shutil.copy(ROOT / "tests/clusters/survey/juniper.txt", tmp_path / "slurm.txt")
    follow(tmp_path, DRAFT, PROFILE, PROVE)

    assert len(list(tmp_path.glob("our-site/evidence/ours/**/*.json"))) >= 25
    pages = tmp_path.glob("our-site/site/**/index.html")
    guide = BeautifulSoup("".join(map(Path.read_text, pages)), "html.parser")
    blocks = guide.select("[data-evidence]:not(.script-box *)")  # That one holds a reader's script.
    levels = [block["data-evidence"] for block in blocks]
    assert "stale" not in levels
    assert levels.count("ran") > 200
    for text in ("HostName login.ours.example", "--gres=gpu:a40:2", "--parsable multi-node.sbatch"):
        assert text in guide.get_text()


def test_the_profile_that_is_written_by_hand_gives_a_whole_handbook(tmp_path):
    follow(tmp_path, BY_HAND, PROFILE)
    init = [*SITE, "init", "site", "--cluster=ours.toml"]
    subprocess.run(init, cwd=tmp_path, check=True)
    routes = Project(tmp_path / "site").routes_of("ours")
    assert len([route for route in routes if route.blocks]) >= 25
