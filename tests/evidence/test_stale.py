"""Edits to a copy of this repository, and the runs that `--stale` then lists."""

import os
import subprocess

import pytest
from checkout import SITE, copy_to

from hpcguide.evidence.code import python_digest
from hpcguide.evidence.proofs import Evidence, Proof
from hpcguide.pages.project import Project

pytestmark = pytest.mark.xdist_group("stale")

PACKAGE = "src/hpcguide"


class Clone:
    """All its evidence is current to begin with, whatever the state of the real one."""

    def __init__(self, root):
        self.root = root
        copy_to(root)
        project = Project(root)
        self.routes = [r for name in project.page_names for r in project.routes(name) if r.blocks]
        for route in self.routes:
            Evidence(root).write(route, dict.fromkeys(route.blocks, Proof("ran")))

    def stale_after(self, *edits, options=()):
        before = {path: (self.root / path).read_text() for path, _, _ in edits}
        try:
            for path, old, new in edits:
                text = (self.root / path).read_text()
                assert old in text
                (self.root / path).write_text(text.replace(old, new, 1))
            argv = [*SITE, "verify", "--all", "--stale", *options]
            env = os.environ | {"PYTHONPATH": str(self.root / "src")}
            listed = subprocess.check_output(argv, cwd=self.root, env=env, text=True)
            return set(listed.splitlines())
        finally:
            for path, text in before.items():
                (self.root / path).write_text(text)

    def runs(self, *pages, cluster=None):
        return {
            f"{route.cluster} docs/{route.page.name}"
            for route in self.routes
            if route.page.name in pages or route.cluster == cluster
        }


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    return Clone(tmp_path_factory.mktemp("clone"))


def pages_of(runs):
    return {run.split()[1].removeprefix("docs/") for run in runs}


def test_comments_and_docstrings_change_only_the_pages_that_show_them(clone):
    files = ("lab/guest/pbs/qdel.py", "lab/guest/stand-ins/pbs", "lab/image/slim_torch.py")
    files += ("cli/why.py", "pages/notes.py", "ddp.py")
    edits = [(f"{PACKAGE}/{file}", '"""', '"""Reworded. ') for file in files]
    edits += [(f"{PACKAGE}/{file}", "\nimport ", "\n# A comment.\nimport ") for file in files[:4]]
    showing = [r for r in clone.routes if any(block.file == "ddp.py" for block in r.blocks)]
    assert clone.stale_after(*edits) == {f"{r.cluster} docs/{r.page.name}" for r in showing}


def test_a_change_to_a_stand_in_is_due_where_the_lab_has_it(clone):
    qdel = f"{PACKAGE}/lab/guest/pbs/qdel.py", "\ndef main", "\nraise SystemExit(1)\ndef main"
    enroot = f"{PACKAGE}/lab/guest/stand-ins/enroot", "exec ", "exit 1; exec "
    assert clone.stale_after(qdel) == clone.runs(cluster="nscc")
    assert clone.stale_after(enroot) == clone.runs(cluster="lrz")


def test_a_change_to_a_layer_is_due_only_for_its_page(clone):
    recipe = f"{PACKAGE}/lab/layers/horovod/Containerfile", "pytorch=2.1", "pytorch=2.2"
    assert clone.stale_after(recipe) == {"lrz docs/clusters/lrz/recipes/horovod.md"}
    assert clone.stale_after(recipe, options=["--no-layers"]) == set()


def test_a_change_to_ddp_py_is_due_where_a_page_shows_or_runs_it(clone):
    pages = pages_of(clone.stale_after((f"{PACKAGE}/ddp.py", "_FORMAT = 1", "_FORMAT = 2")))
    assert {"several-gpus.md", "how-to/distributed-training.md", "recipes/fsdp2.md"} <= pages
    assert not pages & {"clusters/fir/index.md", "how-to/debugging.md", "troubleshooting.md"}
    assert not pages & {"how-to/many-experiments.md", "recipes/hydra.md", "job-scripts.md"}


@pytest.mark.parametrize(
    "edit",
    [
        (f"{PACKAGE}/cli/why.py", "\nimport click", "\nraise SystemExit(1)\nimport click"),
        (f"{PACKAGE}/failures/entries/python.toml", "No module named", "No such module"),
    ],
)
def test_a_change_to_a_command_is_due_where_a_page_calls_it(clone, edit):
    # Troubleshooting only quotes the catalogue in its prose.
    calling = ("how-to/debugging.md", "reference/why.md")
    assert clone.stale_after(edit) == clone.runs(*calling)


def test_a_module_that_a_command_starts_by_name_counts_as_its_code(clone):
    agent = f"{PACKAGE}/net/probe/calls.py", "\nimport ", "\nraise SystemExit(1)\nimport "
    assert clone.stale_after(agent) >= clone.runs("how-to/network-interface.md")


def test_an_editors_files_change_nothing(clone):
    for name in ("guest/bin/.boot.swp", "guest/bin/boot~", "config/slurm/slurm.conf.j2~"):
        (clone.root / PACKAGE / "lab" / name).write_bytes(b"\xff")
    assert clone.stale_after() == set()


def test_a_change_to_what_judges_success_is_due_everywhere(clone):
    no_trap = f"{PACKAGE}/pages/watch.sh", "\ntrap '{ __on_error", "\n: '{ __on_error"
    assert len(clone.stale_after(no_trap)) == len(clone.routes)


def test_a_change_to_the_checker_or_the_site_leaves_the_first_pages(clone):
    checker = f"{PACKAGE}/jobs/check/downloads.py", "\nimport ", "\nimport os\nimport "
    site = f"{PACKAGE}/site/audit.py", "\nfrom ", "\nimport os\nfrom "
    pages = pages_of(clone.stale_after(checker, site))
    assert "reference/check.md" in pages
    assert not any(page.startswith(("clusters/", "recipes/")) for page in pages)


def test_every_python_gives_code_the_same_hash():
    source = 'def f(x, *, y=None):\n    """Text."""\n    return f"{x!r:>{y}} é"\nclass A: ...\n'
    assert python_digest(source) == "0757dac401423ea3d7c0"
    assert python_digest(source.replace("None", "0")) != python_digest(source)
