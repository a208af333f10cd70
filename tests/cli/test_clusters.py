import json

from click.testing import CliRunner

from hpcguide.cli import main


def clusters(*arguments):
    return CliRunner().invoke(main, ["clusters", *arguments], catch_exceptions=False)


def test_json_lists_each_cluster_with_its_scheduler_and_templates():
    listed = {each["name"]: each for each in json.loads(clusters("--json").stdout)}
    assert listed.keys() >= {"killarney", "fir", "nibi", "rorqual", "narval", "mila", "lrz"}
    assert listed["fir"]["scheduler"] == "slurm"
    assert listed["fir"]["templates"][:3] == ["cpu", "gpu", "multi-gpu"]
    assert json.loads(clusters("fir", "--json").stdout) == [listed["fir"]]


def test_the_list_has_a_row_for_each_cluster():
    rows = [line.split() for line in clusters().stdout.splitlines()]
    assert ["narval", "narval.alliancecan.ca", "a100"] in rows


def test_one_cluster_shows_its_gpus_and_limits():
    lines = [" ".join(line.split()) for line in clusters("mila").stdout.splitlines()]
    assert "l40s L40S, 48 GB 4 12 250G official" in lines
    caps = "at most: GPUs 2, CPUs 8, memory 48G; for all your jobs together"
    assert f"main 188 5 days {caps} official" in lines


def test_where_the_site_picks_the_partition_it_shows_nodes_and_time_tiers():
    lines = [" ".join(line.split()) for line in clusters("fir").stdout.splitlines()]
    assert "gpu 160 4 h100 48 1125G official" in lines
    assert "Time tiers: up to 3 hours, 12 hours, 1 day, 3 days, 7 days." in lines
    assert not [line for line in lines if "_b1" in line]
    assert "7 days      17 l40s, 2 h100" in clusters("killarney").stdout


def test_a_retired_cluster_names_its_successor():
    result = clusters("graham")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "Use nibi." in result.stderr
