import json
import subprocess
import sys

import pytest
from checkout import copy_to

from hpcguide.evidence.proofs import Evidence, Proof, weakest
from hpcguide.evidence.sealed import EvidenceError

GUIDE = "clusters/ours/index.md"
HOW_TO = "how.md"


@pytest.fixture
def proven(site):
    site.write("clusters/ours.toml", 'format = 1\nextends = "killarney"\n')
    site.write("snippets/hello.sh", "echo hello\n")
    site.write(
        f"docs/{GUIDE}",
        """
        Some prose.
        ```bash { on=laptop }
        echo first
        ```
        ```bash { on=laptop }
        {{ snippet("hello.sh") }}
        ```
        ```bash { on=laptop }
        echo last
        ```
        """,
    )
    site.write(f"docs/{HOW_TO}", "---\nclusters: [ours]\n---\n```bash { on=laptop }\nls\n```\n")
    for route in map(site.route, (GUIDE, HOW_TO)):
        Evidence(site.root).write(route, dict.fromkeys(route.blocks, Proof("ran")))
    return site


def levels(site):
    routes = map(site.route, (GUIDE, HOW_TO))
    return [p.level for route in routes for p in Evidence(site.root).proofs(route).values()]


def extend_profile(site, text):
    site.edit("clusters/ours.toml", '"killarney"\n', f'"killarney"\n{text}\n')


def test_editing_a_block_makes_it_and_all_that_follows_stale(proven):
    proven.edit(f"docs/{GUIDE}", "echo last", "echo later")
    assert levels(proven) == ["ran", "ran", "stale", "stale"]


def test_editing_an_included_file_makes_its_block_stale(proven):
    proven.edit("snippets/hello.sh", "hello", "goodbye")
    assert levels(proven) == ["ran", "stale", "stale", "stale"]


@pytest.mark.parametrize(
    "change",
    [
        '[partitions.gpubase_l40s_b1]\nmax_time = "02:00:00"',
        '[rules.no_submit_from_home]\ngrade = "unconfirmed"',
        "[nodes.l40s]\ngpus = { l40s = 2 }",
    ],
)
def test_editing_a_limit_makes_every_block_stale(proven, change):
    extend_profile(proven, change)
    assert levels(proven) == ["stale"] * 4


@pytest.mark.parametrize(
    "file", ["image/store.lock", "store.py", "config/slurm/job_submit.lua.j2", "guest/bin/boot"]
)
def test_a_change_of_the_lab_makes_every_block_stale(proven, tmp_path_factory, file):
    copy = copy_to(tmp_path_factory.mktemp("package")) / "src"
    code = "from hpcguide.evidence.proofs import *; from hpcguide.pages.project import *;"
    code += f"print(Evidence(Path.cwd()).is_current(Project(Path.cwd()).routes({HOW_TO!r})[0]))"

    def is_current():
        argv, env = [sys.executable, "-c", code], {"PYTHONPATH": str(copy)}
        return subprocess.check_output(argv, cwd=proven.root, env=env, text=True)

    assert is_current() == "True\n"
    with (copy / "hpcguide/lab" / file).open("a") as changed:
        changed.write("changed = 1\n")
    assert is_current() == "False\n"


def test_prose_dates_and_sources_leave_evidence_alone(proven):
    proven.edit(f"docs/{GUIDE}", "Some prose.", "Other prose,\nover two lines.")
    extend_profile(
        proven,
        'title = "Ours"\n[sources.wiki]\ndate = 2030-01-01\n'
        '[login]\ngrade = "reported"\nsources = ["lab-guide"]\nnote = "Seen once."',
    )
    assert levels(proven) == ["ran"] * 4


@pytest.mark.parametrize(("old", "new"), [('"ran"', '"output"'), ('"blocks"', "<<<<<<< HEAD")])
def test_an_edit_by_hand_is_refused(proven, old, new):
    proven.edit("evidence/ours/guide.json", old, new)
    with pytest.raises(EvidenceError, match=r"evidence/ours/guide\.json was edited by hand"):
        levels(proven)


def test_a_newer_format_asks_for_an_upgrade(proven):
    proven.edit("evidence/ours/guide.json", '"format": 1', '"format": 2')
    with pytest.raises(EvidenceError, match="Upgrade"):
        levels(proven)


def test_format_1_keeps_its_keys(site):
    """Live records are stored under these keys, so the hashes themselves are part of the format."""
    site.write("docs/page.md", "```bash { on=anywhere timeout=5 }\necho hello\n```\n")
    route = site.route("page.md")
    Evidence(site.root).write(route, {route.blocks[0]: Proof.of_run(["sq"])})
    stored = json.loads((site.root / "evidence/local/page.json").read_text())
    assert stored["format"] == 1
    assert stored["blocks"] == {"51563c331c8642f9b2b0": {"level": "stand-in", "stand_ins": ["sq"]}}


def test_a_shared_block_claims_only_its_weakest_run():
    ran, sq, smi = Proof("ran"), Proof.of_run(["sq"]), Proof.of_run(["nvidia-smi"])
    assert weakest([ran, sq, smi]) == Proof("stand-in", ("nvidia-smi", "sq"))
    assert weakest([ran, sq, Proof("stale")]) == Proof("stale")
