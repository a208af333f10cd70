import itertools
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from hpcguide.cli import main
from hpcguide.jobs.check import fix_script

GOOD = b"#!/bin/bash\n#SBATCH --time=01:30:00\ntrue\n"
CRLF = GOOD.replace(b"\n", b"\r\n")


@pytest.fixture(autouse=True)
def _scripts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("good.sh").write_bytes(GOOD)
    Path("warned.sh").write_bytes(GOOD.replace(b"01:30:00", b"2:30"))
    Path("refused.sh").write_bytes(GOOD.replace(b"01:30:00", b"1h"))


def check(*arguments, **options):
    return CliRunner().invoke(main, ["check", *arguments], catch_exceptions=False, **options)


def test_a_good_script_prints_nothing():
    result = check("good.sh")
    assert (result.exit_code, result.output) == (0, "")


def test_the_cluster_may_come_from_the_environment():
    Path("gpu.sh").write_bytes(GOOD.replace(b"true", b"#SBATCH --gpus-per-node=v100l:1\ntrue"))
    assert "unknown-gpu-type" in check("gpu.sh", env={"HPCGUIDE_CLUSTER": "fir"}).stdout
    assert check("gpu.sh", env={"HPCGUIDE_CLUSTER": ""}).exit_code == 0


def test_a_finding_shows_its_place_its_line_and_its_fix():
    result = check("warned.sh")
    assert result.exit_code == 0
    assert result.stdout == (
        "warned.sh:2: warning: --time=2:30 is minutes and seconds: the job gets 3 minutes"
        " [ambiguous-time]\n"
        "    #SBATCH --time=2:30\n"
        "  Write 02:30:00 for hours and minutes, or 00:02:30 to keep it.\n"
    )


def test_an_error_exits_with_1():
    assert check("refused.sh", "good.sh").exit_code == 1


def test_json():
    good, refused = json.loads(check("--json", "good.sh", "refused.sh").stdout)
    assert (good["path"], good["request"]["time_minutes"], good["findings"]) == ("good.sh", 90, [])
    (finding,) = refused["findings"]
    assert list(finding) == ["rule", "severity", "line", "message", "fix"]
    assert list(finding.values())[:3] == ["invalid-value", "error", 2]


@pytest.mark.parametrize("content", [None, b"", b"\x89PNG\0", GOOD.decode().encode("utf-16")])
def test_an_unreadable_file_gets_one_line_and_the_rest_are_checked(content):
    if content is not None:
        Path("bad.sh").write_bytes(content)
    result = check("--fix", "bad.sh", "refused.sh")
    assert result.exit_code == 2
    (line,) = result.stderr.splitlines()
    assert line.startswith("hpcguide: bad.sh: ")
    assert "refused.sh:2: error" in result.stdout
    bad, _ = json.loads(check("--json", "bad.sh", "good.sh").stdout)
    assert [finding["rule"] for finding in bad["findings"]] == ["unreadable-file"]


def test_an_endless_file_is_refused():
    assert "over 4 MiB" in check("/dev/zero").stderr


def test_standard_input_a_cluster_and_the_environment():
    result = check("--cluster", "killarney", "-", input=GOOD, env={"SBATCH_TIMELIMIT": "9-0"})
    assert result.exit_code == 1
    assert "[environment-override]" in result.stdout
    assert "[time-limit]" in result.stdout


def test_an_unknown_cluster_is_bad_usage():
    assert check("--cluster", "nowhere", "good.sh").exit_code == 2


def test_fix_keeps_the_mode_and_a_link_and_leaves_nothing_behind():
    script = Path("folder/job.sh")
    script.parent.mkdir()
    script.write_bytes(
        b"\xef\xbb\xbf" + GOOD.replace(b"\n", b"\r\n").replace(b"--", "\u2013".encode())
    )
    script.chmod(0o750)
    Path("link.sh").symlink_to(script)
    assert check("--fix", "link.sh").exit_code == 0
    assert (script.read_bytes(), script.stat().st_mode & 0o777) == (GOOD, 0o750)
    assert Path("link.sh").is_symlink()
    assert list(script.parent.iterdir()) == [script]


# As Linux stores it: rw for the owner and for user 4242, nothing for the group and for others.
ACL = struct.pack(
    "<I" + "HHi" * 5, 2, *(1, 6, -1), *(2, 6, 4242), *(4, 0, -1), *(16, 6, -1), *(32, 0, -1)
)


@pytest.mark.parametrize(
    "command", ["check --fix gpu.sbatch", "new gpu --cluster fir -d . --force"]
)
def test_a_rewritten_file_keeps_its_acl_and_its_hard_links(command):
    script = Path("gpu.sbatch")
    script.write_bytes(CRLF)
    os.setxattr(script, "system.posix_acl_access", ACL)
    os.link(script, "twin")
    assert CliRunner().invoke(main, command.split()).exit_code == 0
    assert CRLF != script.read_bytes() == Path("twin").read_bytes()
    assert os.getxattr(script, "system.posix_acl_access") == ACL
    assert script.stat().st_mode & 0o777 == 0o660


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("results.csv", b"\xef\xbb\xbfstep,loss\r\n1,0.5\r\n"),
        ("progress.txt", b"  0%|   |\r100%|###|\n"),
        ("paper.pdf", b"%PDF-1.4\r\n%\xe2\xe3\xcf\xd3\r\n1 0 obj\r\n"),
        ("README.md", b"# Jobs\r\n\r\nStart with:\r\n\r\n" + CRLF),
        ("train.py", b"#!/usr/bin/env python\r\nimport os\r\n"),
        ("slurm-7.out", CRLF),
        ("train.o7", CRLF),
    ],
)
def test_fix_leaves_alone_what_is_no_job_script(name, content):
    Path(name).write_bytes(content)
    Path("good.sh").write_bytes(CRLF)
    result = check("--fix", name, "good.sh")
    assert (Path(name).read_bytes(), Path("good.sh").read_bytes()) == (content, GOOD)
    assert (result.exit_code, result.stdout) == (2, "")
    assert f"{name}: left alone" in result.stderr
    assert content == CRLF or fix_script(content) == content


@pytest.mark.parametrize(
    "start",
    ["#!/usr/bin/env bash", "\n#!/bin/sh", "# A job\n#PBS -N a", "#!/bin/python3\n#SBATCH -t 5:0"],
)
def test_a_shell_or_a_directive_at_the_top_makes_a_job_script(start):
    script = f"{start}\ntrue\n"
    assert fix_script(script.replace("\n", "\r\n")) == script.encode()


def test_fix_does_not_touch_a_clean_file():
    os.utime("good.sh", (0, 0))
    assert check("--fix", "good.sh").output == ""
    assert Path("good.sh").stat().st_mtime == 0


@pytest.mark.parametrize("failing", [1, 2], ids=["the draft", "the file itself"])
def test_a_repair_that_fails_leaves_the_file_as_it_was(monkeypatch, failing):
    writes = itertools.count(1)

    def full_disk(_):
        if next(writes) == failing:
            raise OSError(28, "No space left on device")

    Path("good.sh").write_bytes(CRLF)
    monkeypatch.setattr("os.fsync", full_disk)
    result = check("--fix", "good.sh")
    assert (result.exit_code, Path("good.sh").read_bytes()) == (2, CRLF)
    assert "No space left" in result.stderr
    assert len(list(Path().iterdir())) == 3


def test_a_profile_that_is_a_loop_of_links_is_named():
    Path("loop.toml").symlink_to("loop.toml")
    result = check("--cluster", "loop.toml", "good.sh")
    assert result.exit_code == 2
    assert "loop.toml: cannot read the profile: Too many levels" in result.stderr


@pytest.mark.parametrize("words", ["check warned.sh", "clusters", "new cpu --cluster fir", "-h"])
def test_output_to_a_full_disk_gets_one_line(words):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "hpcguide", *words.split()]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert line.startswith("hpcguide: No space left on device.")


def modules_imported_by_check(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "hpcguide", "check", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


def test_nothing_heavy_is_imported():
    modules = modules_imported_by_check("--cluster", "killarney", "good.sh")
    assert {"click", "hpcguide.clusters.model"} <= modules
    assert not modules & {"torch", "mkdocs", "pyroute2", "jinja2"}


def test_the_profiles_classes_are_imported_only_for_a_cluster():
    assert "hpcguide.clusters.model" not in modules_imported_by_check("good.sh")
