"""A lab's own site: what `init` writes, and what the lab then adds, replaces and hides."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml
from checkout import ROOT, SITE, copy_to
from click.testing import CliRunner

from hpcguide.cli import main
from hpcguide.clusters import cluster_names, load_profile
from hpcguide.errors import HpcguideError
from hpcguide.evidence.inputs import inputs_of
from hpcguide.pages.project import Project
from hpcguide.site import start
from hpcguide.site.book import Book
from hpcguide.site.settings import settings_of
from hpcguide.website import wheel_path

FIR = 'format = 1\nextends = "fir"\n'


def init(folder, *clusters):
    options = [f"--cluster={each}" for each in clusters]
    return CliRunner().invoke(main, ["site", "init", str(folder), *options], catch_exceptions=False)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def mila(site):
    (site.root / "mkdocs.yml").unlink()
    assert init(site.root, "mila").exit_code == 0
    return site


def text_of(site, address, cluster="mila"):
    project = Project(site.root)
    return project.route(project.handbook(cluster)[address], cluster).page.text


def test_one_built_in_cluster_is_the_whole_site_with_its_badges_and_no_word_of_the_others(mila):
    assert len(files_in(mila.root)) <= 10
    mila.edit("mkdocs.yml", "Mila handbook", "Notes of our lab")
    status, printed = mila.run("build")
    assert (status, printed) == (0, "Built site/.\n")
    built = mila.root / "site"
    assert not (built / "clusters").exists()
    first = (built / "index.html").read_text()
    assert "Notes of our lab" in first
    assert "Change cluster" not in first
    assert "HostName" in first
    others = [load_profile(name).title for name in cluster_names() if name != "mila"]
    names = re.compile(rf"\b({'|'.join([*others, 'LRZ', 'NSCC'])})\b", re.IGNORECASE)
    for path in (p for p in built.rglob("*") if p.suffix in (".html", ".md", ".txt", ".json")):
        text = path.read_text() if "runtime" not in path.parts else ""
        assert not names.findall(text), path
        assert not re.search('data-evidence="?stale', text), path
        assert str(ROOT) not in text


def test_several_clusters_get_a_front_door_a_hidden_page_goes_and_the_wheel_knows_the_lab(site):
    site.write("in/ours.toml", f'{FIR}title = "Ours"\naccount.example = "def-ours"\n')
    assert init(site.root / "new", site.root / "in/ours.toml", "vulcan").exit_code == 0
    site.root /= "new"
    site.edit("mkdocs.yml", "[]", "[how-to/*, recipes/*, troubleshooting.md]")
    status, printed = site.run("build")
    assert status == 0, printed
    assert re.search("ours: .* stale blocks. Run `hpcguide site verify", printed)
    built = site.root / "site"
    assert sorted(path.name for path in built.glob("clusters/*")) == ["ours", "vulcan"]
    assert "clusters/ours/" in (built / "index.html").read_text()
    assert "def-ours" in (built / "clusters/ours/index.html").read_text()
    assert not list(built.rglob("tmux*"))
    assert "bring your own project, or" in (built / "clusters/vulcan/help.md").read_text()
    names = zipfile.ZipFile(built / wheel_path()).namelist()
    assert [name for name in names if name.endswith(".pickle")] == [
        "hpcguide/clusters/from_the_site/ours.pickle"
    ]
    assert not [name for name in names if "/docs/" in name]


@pytest.mark.parametrize("name", ["README.md", "site"])
def test_init_overwrites_nothing_and_then_writes_nothing(tmp_path, name):
    (tmp_path / name).write_text("Mine")
    result = init(tmp_path, "mila")
    assert result.exit_code == 2
    assert name in result.stderr
    assert (files_in(tmp_path), (tmp_path / name).read_text()) == ({name}, "Mine")


def test_init_takes_along_the_files_that_a_profile_extends(site):
    site.write("far/base.toml", f'{FIR}title = "A \\"b\\": {{{{ c }}}}"\n')
    site.write("far/draft.toml", "format = 1\nextends = 'base.toml'\noperator = 'us'\n")
    site.write("near/Ours.toml", 'format = 1\n  extends="../far/draft.toml" # Drafted.\n')
    assert init(site.root / "new", site.root / "near/Ours.toml").exit_code == 0
    expected = load_profile(site.root / "near/Ours.toml")
    shutil.rmtree(site.root / "far")
    assert Project(site.root / "new").clusters == {"ours": expected}
    settings = yaml.safe_load((site.root / "new/mkdocs.yml").read_text())
    assert settings["site_name"] == 'A "b": {{ c }} handbook'


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ("milla", "Did you mean 'mila'"),
        ("gone.toml", "cannot read the profile"),
        ("wrong.toml", "defaults.gpu: 'h10' is not defined. Did you mean 'h100'"),
    ],
)
def test_a_wrong_profile_is_named_and_starts_no_site(site, monkeypatch, profile, message):
    monkeypatch.chdir(site.root)
    site.write("wrong.toml", f'{FIR}defaults.gpu = "h10"\n')
    result = init("new", profile)
    assert (result.exit_code, (site.root / "new").exists()) == (2, False)
    assert message in result.stderr


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ('{"url": "https://me:token@x.test/a.git", "vcs_info": {}}', "git+https://x.test/a.git"),
        (
            '{"url": "ssh://git@x.test/a", "vcs_info": {"requested_revision": "v"}}',
            "git+ssh://git@x.test/a@v",
        ),
        ('{"url": "file://localhost/home/me/a", "vcs_info": {}}', ""),
    ],
)
def test_the_workflow_installs_from_where_hpcguide_came(site, monkeypatch, origin, source):
    site.write("hpcguide-1.dist-info/METADATA", "Name: hpcguide\nVersion: 1\n")
    site.write("hpcguide-1.dist-info/direct_url.json", origin)
    monkeypatch.syspath_prepend(site.root)
    start.start_site(site.root / "new", ["fir"])
    workflow = yaml.safe_load((site.root / "new/.github/workflows/site.yml").read_text())
    otherwise = source and f" || '{source}'"
    assert (
        workflow["jobs"]["prove"]["env"]["SOURCE"] == f"${{{{ vars.HPCGUIDE_SOURCE{otherwise} }}}}"
    )


def test_a_folder_that_is_no_site_a_missing_extra_and_no_engine_name_the_next_step(
    mila, monkeypatch
):
    monkeypatch.chdir(mila.root / "docs")
    assert "hpcguide site init" in CliRunner().invoke(main, ["site", "build"]).stderr
    monkeypatch.chdir(mila.root)
    monkeypatch.setitem(sys.modules, "pexpect", None)
    result = CliRunner().invoke(main, ["site", "verify"])
    assert result.exit_code == 2
    assert "pip install 'hpcguide[verify] @ " in result.stderr
    command = [*SITE, "verify", "--all", "--draft", "ssh.md"]
    result = subprocess.run(command, env=os.environ | {"PATH": ""}, capture_output=True, text=True)
    assert result.returncode == 1
    assert "Install Podman" in result.stderr


def test_a_labs_file_comes_before_even_the_clusters_own_and_can_include_it(mila):
    original = (ROOT / "docs/clusters/mila/_parts/help-notes.md").read_text()
    mila.write("docs/_parts/help-notes.md", 'Ask us first.\n{% include "help-notes.md" %}')
    mila.write("docs/how-to/tmux.md", "# Screen\n")
    mila.write("docs/index.md", '# Welcome\n{% include "first-steps.md" %}\n')
    assert f"Ask us first.\n{original[:20]}" in text_of(mila, "help.md")
    assert text_of(mila, "how-to/tmux.md") == "# Screen\n"
    assert text_of(mila, "index.md").startswith("# Welcome")
    assert mila.run("verify", "--stale") == (0, "")  # Only prose differs from what we ran.


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("docs/index.md", "# Welcome\n", "^docs/index.md: .*first-steps.md"),
        ("mkdocs.yml", "extra: {hide_pages: [how-to/tmx.md]}", "Did you mean 'how-to/tmux.md'"),
        ("mkdocs.yml", "extra: {hide_pages: help.md}", "must be a list"),
        ("mkdocs.yml", "a: b\nsite_name: Ours: a handbook", "^mkdocs.yml:2: not valid YAML"),
        ("mkdocs.yml", "extra: {hide_pages: [index.md]}", "cannot be hidden"),
        ("mkdocs.yml", "exclude_docs: private.md", "cannot follow `exclude_docs`. .*hide_pages"),
        ("mkdocs.yml", "plugins: [hpcguide: {handbook_nav: [A: [shh.md]]}]", "mean 'ssh.md'"),
        ("mkdocs.yml", "site_dir: docs", "cannot follow `site_dir`"),
        ("docs/Notes.MD", "", "must end in .md"),
        ("docs/a.md", "{{.Names}}", "^docs/a.md:1: .*raw"),
        ("seed/datasets/a", "", "seed/CLUSTER/datasets/imagenet. Valid: mila"),
        ("seed/mila/usr/lib/a", "", "cannot seed /usr"),
        ("seed/mila/a", "", "cannot seed /a"),
        ("seed/mila/data/a", "x" * 20_000_001, "20 MB at most"),
    ],
    ids=range(14),
)
def test_a_labs_mistake_gets_its_next_step(mila, path, text, message):
    mila.write(path, text)
    with pytest.raises(HpcguideError, match=message):
        settings_of(Book(Project(mila.root)).project)


def test_a_hidden_page_and_an_editors_backup_are_not_published_and_settings_add_to_ours(site):
    site.write("clusters/fir.toml", FIR)
    site.write("docs/index.md", "# First\nText[^1], and [more](private.md).\n\n[^1]: A note.\n")
    for name in ("private.md", "index.md~", "_drafts/a.md"):
        site.write(f"docs/{name}", "# SECRET\n")
    site.write("docs/z (1).md", "# Ours\n")
    settings = "theme: material\nmarkdown_extensions: [footnotes]\nplugins: [search]"
    site.write("mkdocs.yml", f"{settings}\nextra: {{hide_pages: ['*', private.md]}}")
    assert site.run("build") == (0, "Built site/.\n")
    built = site.root / "site"
    assert not [path for path in files_in(built) if b"SECRET" in (built / path).read_bytes()]
    assert "footnote-ref" in (built / "index.html").read_text()
    assert "fonts.googleapis" not in (built / "index.html").read_text()
    assert "(z%20%281%29.md)" in (built / "llms.txt").read_text()


def test_the_build_names_a_missing_key_and_a_part_that_no_page_includes(site):
    site.write("clusters/ours.toml", f"{FIR}local_scratch = false\n")
    site.write("docs/a.md", "---\nneeds: [local_scratch.variable]\n---\n# A\n")
    site.write("docs/b.md", "---\nbetter_with: [login.host, local_scratch]\n---\n# B\n[A](a.md)\n")
    site.write("docs/_parts/first-page.md", "# First\n")
    site.write("docs/_parts/acess.md", "Ask us.\n")
    assert site.run("build")[1].splitlines() == [
        "ours: a.md is left out: it needs local_scratch.variable in the profile.",
        "ours: b.md does without local_scratch, which the profile lacks.",
        "No page includes docs/_parts/acess.md. "
        "Either its name is wrong, or another part of that name comes first.",
        "Built site/.",
    ]


def test_after_an_update_verify_names_each_file_whose_original_changed(
    mila, tmp_path_factory, monkeypatch
):
    package = copy_to(tmp_path_factory.mktemp("package"), evidence=True)
    monkeypatch.setenv("PYTHONPATH", str(package / "src"))
    assert mila.run("copy", "help.md") == (0, "docs/help.md\n")
    assert mila.run("copy", "help.md")[0] == 2
    mila.write("docs/_parts/help-notes.md", "Ask us.\n")
    mila.write("docs/_parts/transfer-notes.md", "Ask us.\n")
    assert "original" not in mila.run("verify", "reference/net.md")[1]

    with (package / "docs/clusters/mila/_parts/help-notes.md").open("a") as part:
        part.write("A new address.\n")
    (package / "docs/help.md").rename(package / "docs/support.md")
    for options in ([], ["--stale"]):
        status, printed = mila.run("verify", "reference/net.md", *options)
        assert status == 0
        assert re.search(r"(?s)of docs/_parts/help-notes.md has changed.*\+A new address", printed)
        assert "docs/help.md replaces nothing any more" in printed
        assert "transfer-notes" not in printed
    shutil.rmtree(mila.root / ".originals")
    assert "original" not in mila.run("verify", "reference/net.md")[1]


def test_only_a_page_with_a_block_of_the_labs_own_depends_on_the_seed(mila):
    mila.write("docs/data.md", "```bash { on=laptop }\ntrue\n```\n")
    hashes = []
    for text in ("a", "b"):
        mila.write("seed/mila/datasets/imagenet/a", text)
        seeded = [route for route in Project(mila.root).routes_of("mila") if route.seed]
        assert [route.page.name for route in seeded] == ["data.md"]
        hashes.append(inputs_of(seeded[0]))
    assert hashes[0] != hashes[1]


@pytest.mark.lab
@pytest.mark.quick
def test_the_example_page_passes_and_a_badge_names_the_seed_that_a_block_used(mila):
    mila.write("seed/mila/datasets/imagenet/train/a.txt", "cat\n")
    mila.write("seed/mila/datasets/coco/.gitkeep", "")
    mila.write("seed/mila/network/scratch/s/student/cifar/b", "dog\n")
    used = {
        "echo datasets": [],
        "srun --time=5 --gres=gpu:1 bash -c 'grep cat /data*/ima*/train/*'": ["/datasets/imagenet"],
        "test -d /datasets/coco && test ! -w /datasets/coco": ["/datasets/coco"],
        "grep dog ../cif*/b && touch ../cif*/b": ["/network/scratch/s/student/cifar"],
    }
    example = re.sub(r"(?m)^(\{##|##\}).*", "", (mila.root / "docs/our-group.md").read_text())
    blocks = "".join(f"\n```bash {{ on=login }}\n{text}\n```\n" for text in used)
    mila.write("docs/our-group.md", example + blocks)
    status, printed = mila.run("verify", "our-group.md")
    assert status == 0, printed
    assert "[1/1] mila docs/our-group.md passed" in printed
    badges = mila.built("our-group/index.html").select(".block__badge")[-len(used) :]
    assert [re.findall(r"/[\w/]+", badge.get_text()) for badge in badges] == [*used.values()]
