"""Both commands on a laptop, from the saved output of an invented cluster."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from hpcguide.cli import main
from hpcguide.clusters import load_profile
from hpcguide.jobs.check import check_script
from hpcguide.jobs.render import render_job

SAVED = Path(__file__).with_name("juniper.txt").read_text()


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(words, saved=SAVED):
        Path("slurm.txt").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
        arguments = ["cluster", *words.split(), "--from", "slurm.txt"]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return run


def drafted(run, saved=SAVED):
    result = run("draft -o ours.toml --force", saved)
    assert result.exit_code == 0, result.stderr
    return load_profile(Path("ours.toml")), result.stderr


def test_a_draft_holds_what_slurm_shows_and_lists_the_rest(run):
    profile, said = drafted(run)
    assert {name: each.hosts for name, each in profile.nodes.items()} == {
        "a40": "jg[01-03]",
        "cpu": "jc01",
    }
    assert (profile.nodes["a40"].gpus, profile.nodes["a40"].memory) == ({"a40": 4}, 385000)
    assert list(profile.partitions) == ["gpu", "cpu", "debug"]
    assert (profile.default_partition, profile.partitions["debug"].max_time) == ("debug", 30)
    assert profile.qos[profile.partitions["gpu"].limits].max_gpus == 8
    assert (profile.slurm.version, profile.slurm.salloc_opens_on_node) == ("22.05", False)
    for missing in ("[login]", "[storage]", "[software]", "[rules]"):
        assert missing in said
    assert run("diff --cluster ours.toml").exit_code == 0


def test_a_draft_is_complete_and_so_strict_but_for_the_names_that_it_leaves_out(run):
    def errors(options):
        script = f"#!/bin/sh\n#SBATCH -t 5 {options}\n"
        return [each.rule for each in check_script(script, profile).errors]

    profile, _ = drafted(
        run, SAVED.replace("RootOnly=YES", "RootOnly=NO") + "GresTypes = gpu,shard\n"
    )
    for options, rule in {
        "-p other": "unknown-partition",
        "-q other": "unknown-qos",
        "-x jg04": "unknown-node",
        "-p debug -w jg02": "unknown-node",
        "-C other": "unknown-feature",
        "--gres=other:1": "unknown-resource",
    }.items():
        assert errors(options) == [rule]
    assert errors("-p admin") == errors("--gres=shard:1") == []


@pytest.mark.parametrize(
    "saved",
    [
        SAVED.replace("\n", "\r\n").encode("utf-16"),
        SAVED.encode("utf-8-sig"),
        re.sub(r" (AllocNodes|CPUAlloc|Gres|RealMemory|State)=", r"\n   \1=", SAVED),
        SAVED.replace(" Hidden=", " ExclusiveTopo=NO Hidden=").replace(" Arch=", " New=1 Arch="),
        re.sub(r"CPUEfctv=\d+ ", "", SAVED),
    ],
    ids=["powershell", "bom", "several-lines", "new-fields", "no-effective-cpus"],
)
def test_the_same_facts_in_another_form_give_the_same_draft(run, saved):
    assert run("draft", saved).stdout == run("draft").stdout != ""


def test_with_sacctmgr_forbidden_limits_are_unconfirmed(run):
    profile, said = drafted(run, SAVED.partition("Name|Flags")[0] + "sacctmgr: Permission denied")
    assert profile.qos["gpu-caps"].grade == "unconfirmed"
    assert "QoS limits are unknown" in said


@pytest.mark.parametrize(
    "changes",
    [
        {"MaxNodes=1 ": "", "MaxTime=00:30:00": "MaxTime=04:00:00"},
        {"Nodes=jg01 ": "Nodes=jg[01-03] ", "MaxTime=00:30:00": "MaxTime=04:00:00"},
        {"Default=YES": "Default=NO", "Hidden=YES": "Hidden=YES Default=YES"},
    ],
    ids=["default-has-one-node", "default-allows-one-node", "default-is-for-root"],
)
def test_a_template_avoids_a_default_partition_that_cannot_run_it(run, changes):
    saved = SAVED.replace("Default=NO QoS=N/A DefaultTime=NONE Hidden=YES", "Hidden=YES")
    for old, new in changes.items():
        saved = saved.replace(old, new)
    assert "--partition=gpu\n" in render_job("multi-node", drafted(run, saved)[0]).script


def test_a_limit_that_no_profile_holds_and_a_partition_that_is_down_are_listed(run):
    saved = SAVED.replace("MaxMemPerNode=UNLIMITED", "MaxMemPerCPU=2730")
    _, said = drafted(run, saved.replace("State=UP TotalCPUs=64", "State=DOWN"))
    assert "only in notes: MaxMemPerCPU." in said
    assert "If that is for good, delete them: cpu." in said


def test_sinfo_alone_is_enough(run):
    table = SAVED[SAVED.index("PARTITION|") : SAVED.index("Name|Flags")]
    profile, said = drafted(run, table)
    assert profile.partitions["gpu"].max_time == 2 * 24 * 60
    assert "settings are unknown" in said


def test_thousands_of_nodes_become_a_few_groups(run):
    (line,) = re.findall(r"NodeName=jg02.*\n", SAVED)
    many = (
        line.replace("jg02", f"w{n:05}").replace("385012", str(385000 + n % 500))
        for n in range(10_000)
    )
    saved = SAVED.replace(line, line + "".join(many))
    profile, _ = drafted(run, saved.replace("Nodes=jg[01-03]", "Nodes=jg[01-03],w[00000-09999]"))
    assert [each.hosts for each in profile.nodes.values()] == ["jg[01-03],w[00000-09999]", "jc01"]


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("MaxTime=2-", "MaxTime=3-", "partitions.gpu.max_time: the profile has 2-00:00:00, the"),
        ("a40:4(", "a40:2(", "nodes.a40.gpus: the profile has a40:4, the scheduler has a40:2"),
        ("MaxNodes=1 ", "MaxNodes=2 ", "partitions.debug.max_nodes: the profile has 1"),
        ("State=UP TotalCPUs=64", "State=INACTIVE", "partitions.cpu: the scheduler's partition is"),
        ("gres/gpu=8", "gres/gpu=6", "partitions.gpu.limits.max_gpus: the profile has 8"),
        ("PartitionName=cpu", "PartitionName=big", "partitions.big: the profile lacks this"),
    ],
)
def test_the_diff_names_a_change(run, old, new, line):
    drafted(run)
    result = run("diff --cluster ours.toml", SAVED.replace(old, new))
    assert result.exit_code == 1
    assert line in result.stdout


@pytest.mark.parametrize(
    ("words", "saved", "message"),
    [
        ("draft", "", "shows no partitions and no nodes"),
        ("draft", b"\x7fELF\0\0\1", "this is not text"),
        ("draft", SAVED[: SAVED.index(" State=MIXED")], "slurm.txt:18: State is missing"),
        ("draft", SAVED.replace("MaxTime=00:30:00", "MaxTime=soon"), "cannot read MaxTime='soon'"),
        *(
            ("draft", SAVED.replace("NodeName=jg02", f"NodeName={name}"), "one node's name")
            for name in (",", "jg[", "jg[01-02]")
        ),
        ("draft", SAVED + "ClusterName = other\n", "another cluster's output"),
        ("draft", SAVED.replace("gpu:a40:4(S:0-1)", "(null)"), "No open partition has a GPU"),
        ("draft -o slurm.txt", SAVED, "slurm.txt exists"),
        ("diff --cluster nscc", SAVED, "only Slurm's output can be compared"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_is_named_and_nothing_is_written(run, words, saved, message):
    result = run(words, saved)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert [path.name for path in Path().iterdir()] == ["slurm.txt"]
