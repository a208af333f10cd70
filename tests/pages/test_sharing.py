"""Clusters with the same text under the same rules share one run, and badges say so."""

import re
from pathlib import Path

import pytest

from hpcguide.evidence.proofs import Evidence, Proof
from hpcguide.pages.expand import PageError
from hpcguide.pages.project import Project

ALLIANCE = ["fir", "nibi", "rorqual", "narval"]
SCRIPT = """```bash { on=login file=job.sh }
#!/bin/bash
{% for option in request(cluster).options %}
#SBATCH {{ option }}
{% endfor %}
echo on {{ cluster.name }}
```
```bash { on=login }
sbatch job.sh
```
"""


def command(text, options=""):
    return f"```bash {{ on=login {options} }}\n{text}\n```\n"


def write_page(site, body, clusters=ALLIANCE):
    for name in clusters:
        site.write(f"docs/clusters/{name}/index.md", "# Guide\n")
    call = f"{{% call(cluster) per_cluster() %}}\n{body}{{% endcall %}}\n"
    site.write("docs/how.md", f"---\nclusters: {clusters}\n---\n{call}")
    return {route.cluster: route for route in Project(site.root).routes("how.md")}


def that_run(routes):
    return [name for name, route in routes.items() if not route.shares_with]


@pytest.mark.parametrize(
    ("body", "runs"),
    [
        (SCRIPT, ["narval"]),
        (command("salloc {{ request(cluster) }}"), ["narval"]),
        (command("ls") + "```output\nat [[={{ cluster.title }}]]\n```\n", ["narval"]),
        (command("echo {{ cluster.defaults.gpu }}"), ["rorqual", "narval"]),
        (
            command("salloc {{ request(cluster, gpus=1 + (cluster.name == 'fir')) }}"),
            ["fir", "narval"],
        ),
        (command("ls", "{{ 'timeout=9' if cluster.name == 'fir' }}"), ["fir", "narval"]),
        # Only Nibi has rules of its own for reaching a node.
        (command("ssh node1"), ["nibi", "narval"]),
        (command("sbatch job.sh", "fails") + "```output\nsbatch: error: no\n```\n", ALLIANCE),
        (command("srun curl x", "fails") + "```output\nno such host\n```\n", ["fir", "narval"]),
    ],
)
def test_only_routes_that_differ_in_text_or_rules_run(site, body, runs):
    assert that_run(write_page(site, body)) == runs


def test_a_whole_node_shares_with_one_gpu_but_a_read_only_home_or_another_venv_does_not(site):
    clusters = ["narval", "tamia", "trillium", "vulcan"]
    shell = command("salloc {{ request(cluster) }}")
    assert that_run(write_page(site, shell, clusters)) == ["narval", "trillium"]
    assert that_run(write_page(site, command("ls .venv"), clusters)) == clusters[:3]


def test_a_page_is_offered_for_the_others_whose_profile_asks_and_meets_its_condition(site):
    write_page(site, "", ["vulcan", "tamia", "narval", "fir"])
    site.write("clusters/ours.toml", 'format = 1\nextends = "fir"\ndefaults.how_to_pages = false\n')
    site.write("docs/how.md", "---\nclusters: [narval, ...]\nwhere: cluster.is_offline\n---\n")
    site.write("docs/all.md", "---\nclusters: [...]\n---\n")
    site.write("docs/bad.md", "---\nclusters: [...]\nwhere: cluster.nothing\n---\n")
    project = Project(site.root)
    assert [each.name for each in project.page("how.md").clusters] == ["narval", "tamia", "vulcan"]
    assert [each.name for each in project.page("all.md").clusters][:2] == ["fir", "narval"]
    assert len(project.page("all.md").clusters) == 4
    with pytest.raises(PageError, match=r"bad\.md:1: `where`"):
        project.page("bad.md")


def test_the_same_text_runs_again_under_other_rules(site):
    clusters = ["killarney", "narval", "mila", "lrz", "nscc"]
    assert that_run(write_page(site, command("ls"), clusters)) == clusters


def test_a_shared_badge_names_the_run_and_lapses_with_it(site):
    routes = write_page(site, SCRIPT, ["fir", "narval"])
    evidence, fir, narval = Evidence(site.root), routes["fir"], routes["narval"]
    evidence.write(fir, dict.fromkeys(fir.blocks, Proof("shared")))
    assert {proof.level for proof in evidence.proofs(fir).values()} == {"stale"}

    evidence.write(narval, dict.fromkeys(narval.blocks, Proof.of_run(["sq"])))
    badges = site.built("how/index.html").select(".block__badge")
    assert [badge.get_text().strip() for badge in badges] == [
        *["↔ as on Narval, stand-in: sq"] * 2,
        *["≈ stand-in: sq"] * 2,
    ]

    alone = write_page(site, SCRIPT, ["fir"])["fir"]
    assert not evidence.is_current(alone)
    assert {proof.level for proof in evidence.proofs(alone).values()} == {"stale"}


@pytest.mark.lab
@pytest.mark.parametrize(
    "body", [SCRIPT, command("salloc {{ request(cluster) }}")], ids=["script", "request"]
)
def test_a_cluster_that_shares_a_run_judges_its_own_requests(site, body):
    run = write_page(site, body, ["fir", "narval"])["narval"]
    assert site.verify("--stale", "fir") == (0, "fir docs/how.md\nnarval docs/how.md\n")
    Evidence(site.root).write(run, dict.fromkeys(run.blocks, Proof("ran")))
    status, printed = site.verify("fir")
    assert status == 0, printed
    assert '"shared"' in (site.root / "evidence/fir/how.json").read_text()

    site.edit("docs/how.md", "request(cluster)", "request(clusters[1])")
    status, printed = site.verify("fir")
    assert status == 1
    assert "fir refuses this" in printed


def test_every_tab_set_of_the_site_has_a_tab_for_every_reader():
    """The theme shows a set's first tab to a reader whose cluster has none."""
    project = Project(Path(__file__).parents[2])
    titles = sorted(cluster.title for cluster in project.clusters.values())
    folders = ("how-to/", "recipes/", "troubleshooting")
    for page in (project.page(name) for name in project.page_names if name.startswith(folders)):
        tabs = re.findall(r'^ *=== "(.*)"$', page.text, re.MULTILINE)
        assert tabs or len(project.routes(page.name)) == len(titles), page.name
        for start in range(0, len(tabs), len(titles)):
            assert sorted(tabs[start : start + len(titles)]) == titles, page.name
