"""A handbook from a draft, with each optional fact there or not."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from hpcguide.cli import main
from hpcguide.clusters import cluster_names, load_profile
from hpcguide.evidence.records import subject_of
from hpcguide.jobs.check import check_script
from hpcguide.live.allocation import how_to_allocate
from hpcguide.pages.project import Project
from hpcguide.site.book import Book

ROOT = Path(__file__).parents[2]
# As a release before `max_time = "unlimited"` drafted it.
OLD_DRAFT = ROOT / "tests/released/site/clusters/juniper.toml"
SEEN = 'grade = "official", sources = ["scheduler"]'
OFFLINE = f"internet = {{ {SEEN}, on_compute_nodes = false }}\n"
NO_LIMIT = 'partitions.gpu.max_time = "unlimited"\n'
VARIANTS = {
    "bare": "",
    "ethernet": f"network = {{ {SEEN} }}",
    "fabric": f'network = {{ {SEEN}, fabric = "ib0" }}',
    "online": f"internet = {{ {SEEN}, on_compute_nodes = true }}",
    "proxy": f'internet = {{ {SEEN}, on_compute_nodes = false, proxy = "http://squid:3128" }}',
    "apptainer": f'containers = {{ {SEEN}, runtime = "apptainer" }}',
    "apptainer-offline": f'{OFFLINE}containers = {{ {SEEN}, runtime = "apptainer" }}',
    "singularity": f'{OFFLINE}containers = {{ {SEEN}, runtime = "singularity", module = "sing" }}',
    "enroot": f'slurm.plugins = ["pyxis"]\ncontainers = {{ {SEEN}, runtime = "enroot" }}',
    "account": f'account = {{ {SEEN}, example = "physics" }}',
    "local-scratch": f'local_scratch = {{ {SEEN}, variable = "TMPDIR" }}',
    "no-slurm-table": "slurm = false",
    "python": 'software.python = "python/3.11"',
    "cuda": 'software.cuda = "cuda/12.6"',
    "other-modules": 'software.other_modules = ["gcc"]',
    "wheelhouse": "software.wheelhouse = true",
    "driver": f'driver = {{ {SEEN}, version = "535" }}',
    "remarks": "\n".join(
        f'remarks.{key} = {{ {SEEN}, text = "Yes" }}'
        for key in ("editor_on_login", "ssh_to_node", "globus", "other_gpus")
    ),
    "one-node": 'nodes.a40.hosts = "jg01"\ndefaults.lab_nodes = "jg01"',
    "one-gpu": 'nodes.a40 = { hosts = "jg01", gpus.a40 = 1 }\ndefaults.lab_nodes = "jg01"',
    "untyped": 'gpus.a40 = { untyped = true, model = "unknown model" }',
    "fewest-gpus": "qos.gpu-caps.min_gpus = 1",
    "no-limit": NO_LIMIT,
    "limit-by-qos": f'{NO_LIMIT}qos.gpu-caps.max_time = "3-00:00:00"',
    "no-limit-but-a-least": f'{NO_LIMIT}rules.min_time = {{ {SEEN}, time = "00:05:00" }}',
    "routed": f"{NO_LIMIT}rules.routes_jobs = {{ {SEEN} }}",
    "routed-to-assumed-limits": f"rules.routes_jobs = {{ {SEEN} }}\n"
    'partitions.gpu.assumed = ["max_time"]\npartitions.debug.by_name_only = true',
    "preempting-cpus": "partitions.cpu.priority = 2",
}
BUILT_IN = "|".join([*cluster_names(), "alliance", "dss", "cedar", "graham"])
FAULTS = re.compile(
    rf"(?i:\b({BUILT_IN})\b)|365|UNLIMITED|module load *$|load .*None"
    r"|(?<![`=])\bNone\b(?![`:]| known| to count| \||, )|docs\.example\.org",
    re.MULTILINE,
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    source, draft = ROOT / "tests/clusters/survey/juniper.txt", root / "clusters/drafted/ours.toml"
    result = CliRunner().invoke(main, ["cluster", "draft", "--from", source, "-o", draft])
    assert result.exit_code == 0, result.output
    return root


def profile_file(root, additions, draft="drafted/ours.toml"):
    text = f'format = 1\nextends = "{draft}"\n{additions}\n'
    (path := root / "clusters/ours.toml").write_text(text)
    return path


def handbook(root, additions="", draft="drafted/ours.toml"):
    """Each page's text, less the programs that it shows, once its links have been followed."""
    profile_file(root, additions, draft)
    book = Book(Project(root, ["ours"]), "ours")
    routes = {address: route for address, route in book.routes.items() if route.profile}
    for address, route in routes.items():
        book.markdown(address)
        for block in route.blocks:
            if address != "troubleshooting.md" and (block.file or "").endswith(".sbatch"):
                assert not check_script(block.text, route.profile).errors, block.origin
    return {
        address: "\n".join(line.text for line in route.page.lines if ".md:" in line.origin)
        for address, route in routes.items()
    }


def faults(pages):
    lines = ((address, line) for address, text in pages.items() for line in text.splitlines())
    return [(a, line) for a, line in lines if FAULTS.search(re.sub(r"\(https:\S+\)$", "", line))]


@pytest.mark.parametrize("variant", VARIANTS)
def test_no_page_has_a_gap_an_invention_or_another_clusters_name(root, variant):
    pages = handbook(root, VARIANTS[variant])
    assert len(pages) >= 24
    assert not faults(pages), "\n".join(map(str, faults(pages)))
    if variant.startswith("one-"):
        assert not [address for address, text in pages.items() if "--nodes=2" in text]


@pytest.mark.parametrize(
    ("variant", "longest", "most"),
    [
        ("bare", "2 days", "2-00:00:00"),
        ("no-limit", "No known limit", None),
        ("limit-by-qos", "3 days", None),
        ("routed-to-assumed-limits", "Unknown", None),
    ],
)
def test_only_a_known_time_limit_is_stated_or_requested(root, variant, longest, most):
    pages = handbook(root, VARIANTS[variant])
    assert f"| Longest job | {longest} |" in pages["index.md"]
    asked = re.findall(r"--time=([0-9]+-\S+) gpu.sbatch", pages["troubleshooting.md"])
    assert asked == (["30-00:00:00", most] if most else [])


def test_the_examples_fit_a_small_cluster_whose_default_partition_is_short(root):
    pages = handbook(root)
    assert "gpu_node a40 1 4 16G --partition=gpu " in pages["how-to/shell.md"]
    assert "`debug` takes jobs of up to 30 minutes" in pages["how-to/debugging.md"]
    for mistake in ("--partition=gpu-old ", "--cpus-per-task=96 "):
        assert mistake in pages["troubleshooting.md"]


def test_the_year_of_an_earlier_draft_is_no_limit_either(root):
    year = 'partitions.gpu.max_time = "365-00:00:00"'
    assert not faults(handbook(root, year, OLD_DRAFT))
    path = profile_file(root, year, OLD_DRAFT)
    assert re.search(r"cpu +1 +no limit", CliRunner().invoke(main, ["clusters", str(path)]).output)
    script = "#!/bin/bash\n#SBATCH -p cpu\n#SBATCH --time=UNLIMITED\ntrue\n"
    assert not check_script(script, load_profile(path)).errors


def test_a_placeholder_stays_unconfirmed_until_it_is_replaced(root):
    graded = f"login = {{ {SEEN} }}\nstorage.home = {{ {SEEN} }}"
    pages = handbook(root, graded)
    assert "| Login | Not known | Unconfirmed" in pages["index.md"]
    assert '`$HOME` <span class="grade">(unconfirmed)' in pages["storage.md"]
    assert '| 8 <span class="grade">(assumed)' in pages["jobs.md"]
    given = 'login.host = "a.example"\nstorage.home.path = "/u/{user}"\ngpus.a40.cpus = 6'
    profile = load_profile(profile_file(root, given))
    assert (profile.login.assumed, profile.storage["home"].assumed) == (("nodes", "keys"), ())
    assert profile.gpus["a40"].assumed == ("memory",)


def test_the_command_knows_a_drafted_cluster_by_slurms_name_for_it(root):
    assert load_profile(profile_file(root, "")).is_called("juniper")


def test_a_live_run_leaves_out_the_templates_that_a_small_cluster_refuses(root):
    profile = load_profile(profile_file(root, VARIANTS["one-gpu"]))
    assert "--nodes=2" not in how_to_allocate(profile, None)
    assert subject_of(profile) != subject_of(load_profile(profile_file(root, "")))


@pytest.mark.parametrize(
    ("additions", "options", "advice"),
    [
        (
            "partitions = { gpu.by_name_only = true, debug.by_name_only = true, "
            "debug.default = false, cpu.default = true }",
            [],
            "has a40 GPUs. Add --partition gpu",
        ),
        (
            f'qos.a = {{ {SEEN}, max_time = "05:00:00" }}\n'
            f'qos.b = {{ {SEEN}, max_time = "1-12:00:00" }}\n'
            'partitions.gpu.allowed_qos = ["a", "b"]',
            ["--time=1-00"],
            "Or use --qos=b",
        ),
    ],
)
def test_new_names_the_partition_or_qos_that_would_take_the_job(root, additions, options, advice):
    new = ["new", "gpu", "--cluster", str(profile_file(root, additions)), *options]
    assert advice in CliRunner().invoke(main, new, catch_exceptions=False).stderr


def test_readers_do_not_share_a_folder_where_a_group_shares_its_storage(root):
    storage = f'storage.work = {{ {SEEN}, path = "/work/physics", purpose = "All" }}'
    pages = handbook(root, f'{storage}\ndefaults.storage = "work"')
    assert set(re.findall(r"/work/physics/[$\w]+", "".join(pages.values()))) == {
        "/work/physics/$USER",
        "/work/physics/student",
    }
    assert "| `gpu` | A40 |" in pages["jobs.md"]
