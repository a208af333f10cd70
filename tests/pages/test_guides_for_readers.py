"""What the real guides promise: a first job soon, facts up front, and second pastes that count."""

import re
import subprocess
from pathlib import Path

import pytest

from hpcguide.clusters import cluster_names, load_profile
from hpcguide.evidence.proofs import Evidence
from hpcguide.pages.glance import node_owners, standing
from hpcguide.pages.programs import program_kind
from hpcguide.pages.project import Project

ROOT = Path(__file__).parents[2]
PROJECT = Project(ROOT)


def route_of(cluster, page=None):
    routes = PROJECT.routes(page or f"clusters/{cluster}/index.md")
    return next(route for route in routes if route.cluster == cluster)


def block_with(route, words):
    return next(block.text for block in route.blocks if words in block.text)


def paste(home, text):
    env = {"HOME": str(home), "USER": "student", "PATH": "/usr/bin:/bin"}
    done = subprocess.run(["bash", "-ec", text], env=env, cwd=home, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("cluster", cluster_names())
def test_a_dozen_pastes_lead_to_a_gpu_jobs_output(cluster):
    blocks = route_of(cluster).blocks
    script = next(b for b in blocks[:12] if b.path and program_kind(b) == "job script")
    assert re.search(r"(?m)^#(SBATCH|PBS) .*gpu", script.text)
    pastes = [block for block in blocks if block.kind != "output"][:12]
    outputs = [route_of(cluster).output_of(block) for block in pastes]
    assert any(shown and "Each entry of the product" in shown.text for shown in outputs)


@pytest.mark.parametrize("cluster", cluster_names())
def test_a_guide_opens_with_graded_facts_and_its_tables_have_one_unit(cluster):
    text = route_of(cluster).page.text
    glance = text.partition("## At a glance")[2].partition("\n## ")[0]
    rows = re.findall(r"(?m)^\| (\w+).* \| \w+, (?:20\d\d|undated).*\|$", glance)
    assert {"Login", "GPUs", "Longest", "Quota", "Internet"} == set(rows)
    assert not re.findall(r"(?m)^\|.*\| \d+[MGT] \|", text)


def test_facts_together_are_as_weak_and_as_old_as_the_worst():
    mila = load_profile("mila")
    official, reported = mila.gpus["l40s"], mila.gpus["v100"]
    assert standing(mila, [official]).grade == "official"
    assert standing(mila, [official, reported]).grade == "reported"
    assert standing(mila, [mila.nodes["l"]]).date == "2026-07"
    assert standing(mila, [mila.nodes["l"], mila.internet]).date == "undated"


def test_nodes_have_an_owner_only_where_the_site_divides_them():
    assert node_owners(load_profile("lrz"))["mcml-dgx"] == "mcml-dgx-a100-40x8"
    assert node_owners(load_profile("nscc"))["ai-8"] == "ai"
    assert node_owners(load_profile("mila")) == {}


@pytest.mark.parametrize(
    ("cluster", "page", "variable"),
    [
        ("fir", None, "SBATCH_ACCOUNT"),
        ("killarney", "how-to/shell.md", "SALLOC_ACCOUNT"),
        ("nscc", "how-to/shell.md", "GPU_NODE_PROJECT"),
    ],
)
def test_a_second_paste_corrects_the_account(tmp_path, cluster, page, variable):
    route = route_of(cluster, page)
    block, example = block_with(route, f"{variable}="), route.profile.account.example
    # As a dotfile manager leaves it, and with no last newline.
    (tmp_path / "managed").write_text("export EDITOR=nano")
    (tmp_path / ".bashrc").symlink_to("managed")
    paste(tmp_path, block)
    paste(tmp_path, block.replace(example, "corrected"))
    assert paste(tmp_path, f"source managed; echo $EDITOR ${variable}") == "nano corrected\n"
    assert len((tmp_path / "managed").read_text().splitlines()) == 2


def test_a_second_paste_corrects_the_ngc_key_and_the_link_to_dss(tmp_path):
    route, credentials = route_of("lrz"), tmp_path / "enroot/.credentials"
    credentials.parent.mkdir()
    credentials.write_text("machine ghcr.io login me password mine")
    for attempt in ("wrong", "right"):
        paste(tmp_path, f"key={attempt}\n{block_with(route, 'oauthtoken')}")
        link = block_with(route, "ln -sfT")
        paste(tmp_path, link.replace(route.profile.storage["dss"].path, f"{tmp_path}/{attempt}"))
    assert credentials.read_text().splitlines() == [
        "machine ghcr.io login me password mine",
        "machine nvcr.io login $oauthtoken password right",
        "machine authn.nvidia.com login $oauthtoken password right",
    ]
    assert (tmp_path / "dss").readlink() == tmp_path / "right/student"


def test_the_readmes_script_and_badge_are_the_guides():
    readme, route = (ROOT / "README.md").read_text(), route_of("fir")
    (block,) = (block for block in route.blocks if block.file == "greet.sbatch")
    assert f"`{block.file}` · ✓ ran, no GPU\n\n```bash\n{block.text}```" in readme
    assert Evidence(ROOT).proofs(route)[block].level == "ran"


@pytest.mark.parametrize("cluster", ["vulcan", "tamia", "trillium"])
def test_a_cluster_from_data_alone_is_named_in_no_shared_file(cluster):
    own = [ROOT / f"docs/clusters/{cluster}/index.md", *ROOT.glob(f"src/**/{cluster}.toml")]
    files = (
        path
        for top in ("src", "docs", "templates", "snippets")
        for path in ROOT.glob(f"{top}/**/*")
    )
    texts = {p: p.read_bytes().lower() for p in files if p.is_file() and p.suffix != ".pyc"}
    assert [p for p, text in texts.items() if cluster.encode() in text and p not in own] == []
