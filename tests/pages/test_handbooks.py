"""Which handbook has which page, and which parts it is made of."""

import pytest

from hpcguide.pages.expand import PageError
from hpcguide.pages.project import Project


@pytest.fixture
def three(site):
    for name in ("fir", "lrz", "nscc"):
        site.write(f"docs/clusters/{name}/index.md", "# First\n")
    return site


def texts(site, name):
    return {route.cluster: route.page.text.strip() for route in Project(site.root).routes(name)}


def test_a_page_is_expanded_for_each_cluster_and_its_own_page_replaces_it(three):
    three.write("docs/how-to/a.md", "{{ cluster.submit }}")
    three.write("docs/clusters/lrz/how-to/a.md", "Our own")
    assert texts(three, "how-to/a.md") == {"fir": "sbatch --parsable", "nscc": "qsub"}
    assert [route.page.text.strip() for route in Project(three.root).routes_of("lrz")] == [
        "# First",
        "Our own",
    ]


@pytest.mark.parametrize(
    ("name", "front", "clusters"),
    [
        ("a.md", "title: x", {"fir", "lrz", "nscc", "ours"}),
        ("reference/a.md", "title: x", {"local"}),
        ("a.md", "needs: [pbs.server]", {"nscc"}),
        ("a.md", "better_with: [pbs.server]", {"fir", "lrz", "nscc", "ours"}),
        ("a.md", "clusters: all", {"fir", "lrz", "nscc", "ours"}),
        ("a.md", "clusters: [lrz]", {"lrz"}),
        ("a.md", "clusters: [...]\nwhere: not cluster.pbs", {"fir", "lrz"}),
        ("recipes/a.md", "title: x", {"fir", "lrz", "nscc"}),
        ("recipes/a.md", "clusters: [ours, ...]", {"fir", "lrz", "nscc", "ours"}),
        ("recipes/a.md", "clusters: []", {"local"}),
    ],
)
def test_the_folder_and_the_front_matter_say_who_has_a_page(three, name, front, clusters):
    three.write(
        "clusters/ours.toml", 'format = 1\nextends = "fir"\ndefaults.how_to_pages = false\n'
    )
    three.write("docs/clusters/ours/index.md", "# First\n")
    three.write(f"docs/{name}", f"---\n{front}\n---\n")
    assert set(texts(three, name)) == clusters


@pytest.mark.parametrize(
    ("front", "message"),
    [
        ("clusters: fir", "or a list"),
        ("clusters: [fri]", "Did you mean 'fir'"),
        ("clusters: all\nwhere: cluster.is_ofline", "`where`, .*Did you mean 'is_offline'"),
        ("cluster: [fir]", "Did you mean 'clusters'"),
        ("clusters: all\nlayer: horovd", "no layer 'horovd'. Did you mean 'horovod'"),
        ("needs: [login.hots]", "a profile has no key 'hots'"),
        ("needs: network", "is a list"),
        ("clusters: []\nlayer: horovod", "only a handbook's page after the first"),
        ("clusters: [fir", "bad front matter: expected ','"),
        ("- a list", "bad front matter"),
    ],
)
def test_bad_front_matter_is_named(three, front, message):
    three.write("docs/a.md", f"---\n{front}\n---\n")
    with pytest.raises(PageError, match=rf"^docs/a\.md:1: .*{message}"):
        texts(three, "a.md")


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        (
            "how-to/a.md",
            "{{ cluster.titel }}",
            "a.md:2: 'titel' is undefined. Did you mean 'title'",
        ),
        ("how-to/a.md", "{{ directives }}", "a.md:2: this is a function"),
        ("how-to/a.md", '{% include "login.md" %}', "mean 'log-in.md'. Looked in .*/slurm"),
        ("badges.md", '{% include "log-in.md" %}', "log-in.md:1: .*`clusters:`.* from docs/badges"),
        ("how-to/a.md", "caf\xe9", "a.md:2: this is not UTF-8"),
    ],
)
def test_a_newcomers_mistake_gets_its_next_step(three, name, source, message):
    three.write("docs/_parts/log-in.md", "{{ cluster.name }}\n")
    three.write(f"docs/{name}", "")
    (three.root / "docs" / name).write_text(f"# Title\n{source}\n", "latin-1")
    with pytest.raises(PageError, match=message):
        texts(three, name)


def test_a_part_is_the_clusters_own_then_its_familys_its_schedulers_and_its_environments(three):
    three.write("docs/how-to/a.md", '{% include "part.md" %}')
    three.write("docs/clusters/fir/index.md", "---\nparts: [family]\n---\n")
    folders = ["_parts", "_parts/venv", "_parts/wheelhouse", "_parts/slurm", "_parts/family"]
    for folder in (*folders, "clusters/fir/_parts"):
        three.write(f"docs/{folder}/part.md", folder)
        assert texts(three, "how-to/a.md")["fir"] == folder
    assert texts(three, "how-to/a.md")["nscc"] == "_parts/venv"
