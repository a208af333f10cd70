"""What only the practice lab has: hpcguide itself, copying, and a warning of absent nodes."""

import os
import re
import shlex
import shutil
import stat
import subprocess
import sys

import pytest
from click.testing import CliRunner

from hpcguide.bundle import own_files
from hpcguide.cli import main
from hpcguide.clusters import load_profile
from hpcguide.clusters.hosts import expand
from hpcguide.lab.practice import bring_up, running_lab, take_down
from hpcguide.website import release

pytestmark = pytest.mark.lab

STARTED = {"kn001", "kn002"}
WARNING = "lab: This job would wait for ever"
PROFILE = """
format = 1
extends = "killarney"
defaults.lab_nodes = "kn[001-002]"
nodes.l40s.features = ["small"]
nodes.h100.features = ["large"]
"""


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    """A name of its own keeps the tests away from a developer's practice cluster."""
    path = tmp_path_factory.mktemp("profile") / f"practice{os.getpid()}.toml"
    path.write_text(PROFILE)
    yield path
    take_down(load_profile(path))


@pytest.fixture(scope="module")
def lab(profile):
    with bring_up(load_profile(profile)) as lab:
        yield lab


@pytest.fixture
def cli(lab, profile, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda action, *words: CliRunner().invoke(main, ["lab", action, str(profile), *words])


def described(folder):
    return {
        path.relative_to(folder): (
            stat.filemode(path.lstat().st_mode),
            path.lstat().st_uid,
            path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in (folder, *folder.rglob("*"))
    }


def test_hpcguide_works_in_a_shell_and_in_a_job(lab):
    lab.write("other/click.py", "raise SystemExit('the user has a click of their own')")
    result = lab.run(
        "set -e; export PYTHONPATH=$PWD/other; hpcguide --version\n"
        "hpcguide new multi-node --cluster killarney -d job\n"
        "hpcguide check --cluster killarney job/*.sbatch\n"
        "srun --time=5 hpcguide net"
    )
    assert result.status == 0, result.stderr
    assert result.stdout.startswith(f"hpcguide, version {release()}\n")
    assert "job/ddp.py" in result.stdout
    assert "NCCL_SOCKET_IFNAME" in result.stdout


def test_a_project_goes_in_and_comes_back_the_same(lab, cli, tmp_path):
    project = tmp_path / "my project"
    (project / "empty").mkdir(parents=True)
    for name, mode in {"run me.sh": 0o775, "-secret": 0o600, "données": 0o444}.items():
        (project / name).write_bytes(bytes(range(256)))
        (project / name).chmod(mode)
    (project / "near").symlink_to("run me.sh")
    (project / "far").symlink_to("/usr/local/bin/python3")

    assert cli("put", "my project", "--to", "~/a b").output == "/home/student/a b/my project\n"
    assert lab.run(r"find ~/'a b' -printf '%u\n' | sort -u").stdout == "student\n"
    assert cli("get", "~/a b/my p*", "--to", "back").output == "back/my project\n"
    assert [path.name for path in (tmp_path / "back").iterdir()] == ["my project"]
    assert described(tmp_path / "back/my project") == described(project)


def test_get_overwrites_only_when_asked_and_never_through_a_link(lab, cli, tmp_path):
    lab.run("mkdir -p out/deep; echo new | tee first out/log out/linked out/deep/file")
    lab.run("chmod 6755 out/log")
    out, outside = tmp_path / "out", tmp_path / "outside"
    for folder in (out, outside):
        folder.mkdir()
        (folder / "log").write_text("old\n")
    (out / "mine").touch()
    (out / "linked").symlink_to(outside / "log")
    (out / "deep").symlink_to(outside)
    before, outside_before = described(tmp_path), described(outside)

    refused = cli("get", "first", "out")
    assert (refused.exit_code, "--force" in refused.output) == (2, True)
    assert described(tmp_path) == before
    assert "out/deep is a folder on one side" in cli("get", "out", "--force").output
    (out / "deep").unlink()
    assert cli("get", "out", "--force").exit_code == 0
    assert (out / "log").read_text() == (out / "linked").read_text() == "new\n"
    assert stat.filemode((out / "log").stat().st_mode) == "-rwxr-xr-x"
    assert (out / "mine").exists()
    assert described(outside) == outside_before


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["put", "absent"], 2, "'absent' does not exist"),
        (["put", ".", "--to", "/etc"], 1, "Not everything reached /etc"),
        (["get", "absent"], 2, "The lab has no 'absent'. A relative path starts at /scratch/"),
        (["get", "/etc/shadow"], 1, "Cannot copy /etc/shadow"),
        (["get", "/etc/passwd", "/usr/bin/passwd"], 2, "Two paths are named 'passwd'"),
        (["get", "/"], 2, "Cannot copy all of /"),
        (["up", "--nodes", "kn999"], 2, "has no node 'kn999'"),
        (["up", "--nodes", "kn[1"], 2, "Expected a Slurm host list"),
    ],
)
def test_a_command_that_fails_says_why_and_leaves_nothing(cli, tmp_path, words, status, message):
    result = cli(*words)
    assert result.exit_code == status
    assert message in result.output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("action", ["put", "get"])
def test_copying_needs_a_running_lab(tmp_path, action):
    path = tmp_path / f"stopped{os.getpid()}.toml"
    path.write_text(PROFILE)
    result = CliRunner().invoke(main, ["lab", action, str(path), str(path)])
    assert result.exit_code == 1
    assert f"is not running. Start it with: hpcguide lab up {path.name}" in result.output


@pytest.mark.parametrize(
    "options",
    [
        *("-N2", "-N3", "-N1-4", "-N17", "-N1000", "-n128", "-n129", "-n200 --overcommit"),
        *("-n3 -c33", "-N2 -c64", "-n6 --ntasks-per-node=2", "-N2 --ntasks-per-node=64"),
        *("--mem=1T", "--mem=0 --exclusive", "-n2 --mem-per-cpu=400G", "-n3 --mem-per-cpu=400G"),
        *("--gres=gpu:h100:1", "-N2 --gres=gpu:l40s:4", "--gres=gpu:l40s:5"),
        *("-G l40s:8", "-G l40s:9", "-n3 --gpus-per-task=l40s:3"),
        *("-G l40s:3 --cpus-per-gpu=64", "-G l40s:3 --mem-per-gpu=400G"),
        *("-w kn002", "-w kn[001,005-006]", "-N1 -w kn[002-004]", "-N2 -x kn001"),
        *("-C large", "-C large|small", "-p gpubase_h100_b1"),
    ],
)
def test_the_warning_agrees_with_where_slurm_would_run_the_job(lab, options):
    said = lab.run(f"sbatch --test-only --time=5 {shlex.join(options.split())} --wrap=true").stderr
    planned = re.search(r"on nodes (\S+)", said)
    assert planned or options in ("-N1000", "--gres=gpu:l40s:5"), said
    assert (WARNING in said) == bool(planned and set(expand(planned[1])) - STARTED), said
    assert ("16 at most" in said) == (options == "-N17")


def test_only_a_job_that_can_never_start_is_told(lab):
    submit = "sbatch --parsable --time=5 --exclusive --wrap='sleep 300'"
    either = lab.run("srun --time=5 -p gpubase_h100_b1,gpubase_l40s_b1 hostname")
    assert (either.stdout, WARNING in either.stderr) == ("kn001\n", False)
    try:
        running, queued, stuck = (lab.run(f"{submit} -N{nodes}") for nodes in (2, 2, 4))
        assert running.stderr == queued.stderr == ""
        assert (stuck.status, stuck.stdout) == (0, f"{int(queued.stdout) + 1}\n")
        assert re.fullmatch(f"sbatch: {WARNING}.*\n", stuck.stderr)
        for command in ("salloc", "srun"):
            said = lab.run(f"{command} --immediate --time=5 -N4 true").stderr
            assert WARNING in said
    finally:
        lab.run("scancel --me")


def test_the_warnings_command_starts_the_nodes_and_an_upgrade_keeps_them(lab, profile, tmp_path):
    """It restarts the lab, so it comes last."""

    def hpcguide(*words, **variables):
        command, env = [sys.executable, "-m", "hpcguide", *words], os.environ | variables
        options = {"cwd": profile.parent, "env": env, "text": True, "timeout": 300}
        return subprocess.check_output(command, stdin=subprocess.DEVNULL, **options)

    job = "--time=5 --gres=gpu:h100:1"
    advice = lab.run(f"sbatch {job} --wrap=true").stderr.split("`")[1]
    assert "kn001, kn002, kn169." in hpcguide(*shlex.split(advice)[1:])

    for name, content in own_files().items():  # Laid out as a wheel is.
        if name.startswith("hpcguide/"):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
    profiles = tmp_path / "hpcguide/clusters/profiles"
    shutil.copy(profiles / "killarney.toml", profiles / "newer.toml")
    hpcguide("lab", "up", profile, PYTHONPATH=str(tmp_path))
    with running_lab(load_profile(profile)) as newer:
        result = newer.run(f"srun {job} hpcguide new multi-node --cluster newer")
    assert result.status == 0, result.stderr
    assert "#SBATCH" in result.stdout
