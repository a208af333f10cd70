import pytest

from hpcguide.clusters import load_profile
from hpcguide.errors import InputError

OWN = """\
format = 1
extends = "fir"
title = "Café"

[gpus.h100]
cpus = 8
"""


@pytest.fixture
def saved(tmp_path):
    def save(content, name="own.toml"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def refusal(cluster):
    with pytest.raises(InputError) as caught:
        load_profile(cluster)
    return str(caught.value)


def test_a_profile_overrides_single_keys_of_the_one_it_extends(saved):
    own, fir = load_profile(saved(OWN)), load_profile("fir")
    assert (own.name, own.title, own.gpus["h100"].cpus) == ("own", "Café", 8)
    assert own.gpus["h100"].memory == fir.gpus["h100"].memory == 280 * 1024
    assert own.partitions == fir.partitions


def test_extends_takes_a_path_from_the_file_and_false_removes_a_table(saved):
    saved(OWN, "parent.toml")
    child = load_profile(saved('format = 1\nextends = "parent.toml"\nrules.time_required = false'))
    assert child.gpus["h100"].cpus == 8
    assert child.rules.time_required is None
    assert child.rules.gpu_type_required


def test_a_circle_of_extends_is_refused(saved):
    saved('format = 1\nextends = "own.toml"', "other.toml")
    assert "leads back here" in refusal(saved('format = 1\nextends = "other.toml"'))


def test_a_fault_is_reported_in_the_file_that_holds_it(saved):
    parent = saved(OWN + "cores = 1\n", "parent.toml")
    message = refusal(saved('format = 1\nextends = "parent.toml"'))
    assert message.startswith(f"{parent}: gpus.h100.cores: unknown key.")


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_bom_and_any_line_ends_load_like_a_clean_file(saved, mark, line_end):
    clean = load_profile(saved(OWN))
    assert load_profile(saved(mark + OWN.replace("\n", line_end))) == clean


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("titel = 'x'", "titel: unknown key. Did you mean 'title'?"),
        ("gpus.h100.cpu = 4", "gpus.h100.cpu: unknown key. Did you mean 'cpus'?"),
        ("gpus.h100.cpus = '4'", "gpus.h100.cpus: '4' is not valid. Expected a whole number"),
        ("gpus.h100.cpus = true", "gpus.h100.cpus: True is not valid"),
        ("storage.scratch.read_only_in_jobs = true", "defaults.storage: jobs cannot write there"),
        ("internet.proxy = 'http://squid:3128'", "internet.proxy: this is for on_compute_nodes"),
        ("internet.proxy = 'http://a:80; id'", "Expected a proxy"),
        (
            "rules.writable_log = { grade = 'unconfirmed', sources = [] }",
            "no storage has read_only",
        ),
        ("gpus.h100.cpus = 0", "gpus.h100.cpus: 0 is not valid"),
        ("gpus.h100.memory = '1.5G'", "gpus.h100.memory: '1.5G' is not valid"),
        ("gpus.h100.grade = 'sure'", "Valid: official, reported, unconfirmed."),
        ("gpus.h100.sources = ['wki']", "'wki' is not defined. Did you mean 'wiki'?"),
        ("gpus.h100.sources = []", "gpus.h100.sources: name a source"),
        ("gpus.h100.aliases = ['h100']", "'h100' is a GPU type already"),
        ("gpus.a100.cpus = 4", "gpus.a100.memory: this key is required"),
        ("defaults.gpu = 'a100'", "defaults.gpu: 'a100' is not defined"),
        ("defaults.lab_nodes = 'nope1'", "'nope1' is not a compute node"),
        ("login.host = 'a; reboot'", "login.host: 'a; reboot' is not valid"),
        ("login.port = 70000", "login.port: 70000 is not a port"),
        ("account.example = 'aip-x'", "'aip-x' must start with def-"),
        ("nodes.cpu.hosts = 'fc[9-1]'", "nodes.cpu.hosts: 'fc[9-1]' is not valid"),
        ("nodes.mig.hosts = 'fc10001'", "'fc10001' is in nodes.gpu.hosts too"),
        ("partitions.gpubase_bygpu_b1.max_time = '2:30'", "'2:30' is not valid"),
        ("partitions.gpubase_bygpu_b1.cpu_twin = 'x'", "cpu_twin: 'x' is not defined"),
        ("partitions.gpubase_bygpu_b1.limits = 'x'", "limits: 'x' is not defined"),
        ("storage.home.path = 'home'", "Expected an absolute path"),
    ],
)
def test_a_bad_key_or_value_is_named_with_its_file(saved, line, expected):
    path = saved(f'format = 1\nextends = "fir"\n{line}\n')
    message = refusal(path)
    assert message.startswith(f"{path}: ")
    assert expected in message


def test_two_default_qos_are_refused(saved):
    assert "one at most" in refusal(saved('format = 1\nextends = "lrz"\nqos.cpu.default = true'))


def test_all_faults_come_in_one_pass(saved):
    assert len(refusal(saved(OWN + "cores = 1\nmig = 'no'\n")).splitlines()) == 2


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "format: this key is required"),
        ("format = 2", "If a newer hpcguide wrote this profile, upgrade"),
        ("format = '1'", "without quotes"),
        ("format = 1\nextends = 'firr'", "Did you mean 'fir'?"),
        ("format = 1\nextends = 'gone.toml'", "gone.toml: cannot read the profile"),
        ("format = 1\ntitle =\u00a0'x'", r'''Correct that line: "title =\xa0'x'"'''),
        ("format = 1\ntitle = \u201cx\u201d", r"\u201cx\u201d"),
        ("format = 1\nreplaces = [", "left open"),
        pytest.param("a = " + "[" * 5000, "too deeply nested", id="nested"),
        pytest.param(OWN.encode("utf-16"), "not UTF-8. Save it as UTF-8", id="utf-16"),
        pytest.param(OWN.encode("latin-1"), "own.toml:3: this line is not UTF-8", id="latin-1"),
        pytest.param("#" * (1024**2 + 1), "1 MiB at most", id="large"),
    ],
)
def test_an_unreadable_file_gets_its_cause(saved, content, expected):
    assert expected in refusal(saved(content))


@pytest.mark.parametrize(
    ("old", "new"),
    [("cedar", "fir"), ("Graham", "nibi"), ("beluga", "rorqual"), ("Béluga", "rorqual")],
)
def test_a_retired_cluster_names_its_successor(old, new):
    assert refusal(old) == f"{old} is retired, and {new} replaced it. Use {new}."


def test_names_ignore_case_and_a_typo_gets_the_nearest():
    assert load_profile("Mila").name == "mila"
    assert "Did you mean 'narval'?" in refusal("narwal")
    assert "There is no cluster 'alliance'" in refusal("alliance")
