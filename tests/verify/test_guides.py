"""The real handbooks' basics, followed by a reader who has a key and dotfiles already."""

import contextlib
import shlex
from collections import Counter
from pathlib import Path

import pytest

from hpcguide.clusters import load_profile
from hpcguide.lab import Lab
from hpcguide.lab.topology import LAPTOP
from hpcguide.pages.project import Project
from hpcguide.verify.replay import PASSPHRASE, Replay
from hpcguide.verify.stage import LabStage

pytestmark = pytest.mark.lab

ROOT = Path(__file__).parents[2]
# None ends in a newline, so a careless append would spoil its last line.
BASHRC = "alias ll='ls -l'\nexport EDITOR=nano"
LAPTOP_FILES = {
    ".bashrc": BASHRC,
    ".ssh/config": "Host workstation\n    HostName workstation.example\n    User me",
}
CLUSTER_FILES = {
    ".bashrc": BASHRC,
    ".ssh/authorized_keys": f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{'A' * 43} old-laptop",
}


class Home:
    """The reader's home on one machine."""

    def __init__(self, lab, host):
        self.lab, self.host = lab, host

    def run(self, script, stdin=""):
        result = self.lab.run(f"cd && {script}", host=self.host, input=stdin)
        assert result.status == 0, result.stderr
        return result.stdout

    def write(self, files):
        for path, text in files.items():
            self.run(f"umask 077 && mkdir -p $(dirname {path}) && cat > {path}", text)

    def dotfiles(self):
        paths = self.run("find .bashrc .ssh -type f").split()
        return {path: self.run(f"cat {path}") for path in paths}


def homes(lab):
    return Home(lab, LAPTOP), Home(lab, lab.topology.logins[0])


def follow(name, lab):
    """The pages of the basics that name a dotfile."""
    project = Project(ROOT, [name])
    for page in (f"clusters/{name}/index.md", "ssh.md", "storage.md", "interactive.md"):
        route = project.route(page, name)
        with contextlib.closing(Replay(route, LabStage(lab))) as replay:
            replay.play(route.blocks[-1])


def assert_only_added_to(before, after):
    for path, text in before.items():
        lines = text.splitlines()
        assert after[path].splitlines()[: len(lines)] == lines, path
    for path, text in after.items():
        repeated = [line for line, n in Counter(text.splitlines()).items() if line and n > 1]
        assert not repeated, path


def test_guides_lose_and_duplicate_nothing():
    killarney, mila = load_profile("killarney"), load_profile("mila")

    with Lab.start(killarney) as lab:
        laptop, cluster = homes(lab)
        laptop.write(LAPTOP_FILES)
        laptop.run(f"ssh-keygen -q -t ed25519 -N {shlex.quote(PASSPHRASE)} -f .ssh/id_ed25519")
        cluster.write(CLUSTER_FILES)
        at_first = laptop.dotfiles()

        follow("killarney", lab)
        on_laptop, on_cluster = laptop.dotfiles(), cluster.dotfiles()
        assert_only_added_to(at_first, on_laptop)
        assert_only_added_to(CLUSTER_FILES, on_cluster)
        assert "UV_CACHE_DIR" in on_cluster[".bashrc"]

        follow("killarney", lab)
        assert (laptop.dotfiles(), cluster.dotfiles()) == (on_laptop, on_cluster)

    # Each cluster has a lab of its own, so the laptop's files move over.
    with Lab.start(mila) as lab:
        laptop, cluster = homes(lab)
        laptop.write(on_laptop)
        cluster.write(CLUSTER_FILES)

        follow("mila", lab)
        at_last = laptop.dotfiles()
        assert_only_added_to(on_laptop, at_last)
        assert_only_added_to(CLUSTER_FILES, cluster.dotfiles())
        for path in (".bashrc", ".ssh/id_ed25519", ".ssh/id_ed25519.pub"):
            assert at_last[path] == at_first[path]
        for alias, host in {
            "workstation": "workstation.example",
            "killarney": killarney.login.host,
            "mila": mila.login.host,
        }.items():
            assert f"hostname {host}" in laptop.run(f"ssh -G {alias}").splitlines()
