import os
import subprocess
import textwrap

import pytest
from bs4 import BeautifulSoup
from checkout import SITE

from hpcguide.clusters import load_profile
from hpcguide.lab import Lab
from hpcguide.pages.project import Project

# A file's tests share a lab, and so a worker. These start first, and quick tests fill the end.
SLOWEST_FILES = ("test_resuming.py", "test_rehearsal.py", "test_templates.py", "test_in_the_lab.py")
SLOWEST_FILES += ("test_new_cluster.py", "test_guides.py", "test_machine_rehearsal.py")
# `./nox` runs all the tests of this one lab: the templates, the checker and the cluster's rules.
QUICK_LAB = "lab-vulcan"
# These ask only for Slurm's verdicts, some of which change once jobs have run in the lab.
ON_A_FRESH_LAB = ("test_agreement.py", "test_site_rules.py")
MKDOCS = """
site_name: test
extra: {hide_pages: ["*"]}
"""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    in_lab = {item for item in items if item.get_closest_marker("lab")}
    for item in in_lab:
        if item.get_closest_marker("in_the_clusters_lab"):
            item.add_marker(pytest.mark.xdist_group(f"lab-{item.callspec.params['cluster']}"))
        elif not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
        if item.get_closest_marker("xdist_group").args == (QUICK_LAB,):
            item.add_marker(pytest.mark.quick)
    items.sort(key=lambda item: item.path.name not in SLOWEST_FILES)
    items.sort(key=lambda item: (item not in in_lab, item.path.name not in ON_A_FRESH_LAB))


class Site:
    """A small site in a temporary folder, with none of hpcguide's own pages."""

    def __init__(self, root):
        self.root = root
        self.write("mkdocs.yml", MKDOCS)

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"))

    def edit(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        (self.root / path).write_text(text.replace(old, new))

    def route(self, page):
        return Project(self.root).routes(page)[0]

    def run(self, *arguments):
        """Run `hpcguide site`, and return its status and all that it printed."""
        result = subprocess.run(
            [*SITE, *arguments],
            cwd=self.root,
            env={name: value for name, value in os.environ.items() if name != "CI"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        return result.returncode, result.stdout

    def built(self, page="index.html"):
        status, printed = self.run("build")
        assert status == 0, printed
        return BeautifulSoup((self.root / "site" / page).read_text(), "html.parser")

    def verify(self, *arguments):
        """As `nox -s slurm` does."""
        return self.run("verify", "--all", *arguments)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="module")
def module_site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="session")
def lab_of():
    """Get a cluster's lab. Tests share it until one asks for another, so only one is ever up."""
    current = {}

    def close():
        while current:
            current.popitem()[1].close()

    def get(cluster, nodes=None):
        key = (cluster, tuple(nodes or ()))
        if key not in current:
            close()
            current[key] = Lab.start(load_profile(cluster), nodes)
        return current[key]

    yield get
    close()
