"""Labs start, stop and get killed, and leave only what they should."""

import functools
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pexpect
import pytest

from hpcguide.clusters import load_profile
from hpcguide.lab import Lab
from hpcguide.lab.containers import remove_orphans
from hpcguide.lab.engine import find_engine

pytestmark = pytest.mark.lab

HOLD_A_LAB = """
import sys, time
from hpcguide.clusters import load_profile
from hpcguide.lab import Lab
with Lab.start(load_profile(sys.argv[1])):
    time.sleep(600)
"""
KILL_THE_CALLER = """#!/bin/sh
case " $* " in *" run "*) ;; *) exec {engine} "$@" ;; esac
kill -KILL $PPID
sleep 3
{engine} "$@" > /dev/null 2>&1
echo $? > "$0.status" && mv "$0.status" "$(dirname "$0")/status"
"""


@pytest.fixture
def profile(tmp_path):
    """A name of its own keeps the tests away from a developer's practice cluster."""
    path = tmp_path / f"trial{os.getpid()}.toml"
    path.write_text('format = 1\nextends = "killarney"\n[defaults]\nlab_nodes = "kn010"\n')
    yield path
    hpcguide("lab", "down", path)


def hpcguide(*arguments, **options):
    command = [sys.executable, "-m", "hpcguide", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def remains(profile):
    engine = find_engine()
    names = engine("ps", "--all", "--format={{.Names}}")
    names += "".join(engine(kind, "ls", "--format={{.Name}}") for kind in ("network", "volume"))
    return [name for name in names.split() if name.startswith(f"hpcguide-{profile.stem}-")]


def stop_midway(command, profile, how):
    with subprocess.Popen([sys.executable, *command, profile], stderr=subprocess.DEVNULL) as run:
        deadline = time.monotonic() + 300
        while not any(name.endswith("-laptop") for name in running(profile)):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        run.send_signal(how)


def running(profile):
    names = find_engine()("ps", "--format={{.Names}}").split()
    return [name for name in names if name.startswith(f"hpcguide-{profile.stem}-")]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def queue(profile):
    result = hpcguide("lab", "run", profile, "--", "squeue", "--me", "--noheader")
    assert result.returncode == 0, result.stderr
    return result.stdout


def check_that_signals_end_the_job(profile):
    job = ["srun", "--time=5", "sh", "-c", "read -r line; echo got $line; sleep 300"]
    command = ["-m", "hpcguide", "lab", "run", str(profile), "--", *job]
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Tests that run in the background, or under nohup, inherit an ignored signal.
        reset = functools.partial(signal.signal, number, signal.SIG_DFL)
        with pexpect.spawn(sys.executable, command, timeout=60, preexec_fn=reset) as terminal:
            terminal.sendline("typed")
            terminal.expect("got typed")
            if number == signal.SIGINT:
                terminal.sendintr()
            else:
                terminal.kill(number)
            terminal.expect(pexpect.EOF)
        assert terminal.signalstatus == number
        wait_until(lambda: not queue(profile))


def check_that_qsub_tells_of_absent_nodes(profile):
    qsub = "qsub -P personal-student -l select=3:ngpus=4,walltime=3:00:00"
    notice = r"qsub: lab: This job would wait for ever: .* --nodes cpu001,gpu01,gpu02,gpu03`"
    result = hpcguide("lab", "run", profile, "--", *qsub.split(), "--", "/bin/true")
    assert result.returncode == 0
    assert re.fullmatch(r"\d+\.pbs101\n", result.stdout)
    assert re.match(notice, result.stderr)
    shell = ["-m", "hpcguide", "lab", "shell", str(profile)]
    with pexpect.spawn(sys.executable, shell, timeout=30) as terminal:
        terminal.expect(r"\$ ")
        terminal.sendline(f"{qsub} -I")
        terminal.expect(notice)


def test_ctrl_c_leaves_nothing(profile):
    setup = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    stop_midway(["-c", setup + HOLD_A_LAB], profile, signal.SIGINT)
    assert remains(profile) == []


def test_the_next_lab_removes_a_killed_one_and_nothing_else(profile):
    engine, bystander = find_engine(), f"hpcguide-{profile.stem}-bystander"
    engine("volume", "create", bystander)
    try:
        stop_midway(["-c", HOLD_A_LAB], profile, signal.SIGKILL)
        with Lab.start(load_profile(profile)) as lab:
            assert lab.run("srun --time=5 hostname").stdout == "kn010\n"
            # A lab that proves pages is as a reader's cluster is, with none of the practice aids.
            plain = lab.run("command -v hpcguide; sbatch --parsable --time=5 -N4 --wrap=true")
            assert (plain.stdout.strip().isdigit(), plain.stderr) == (True, "")
        assert remains(profile) == [bystander]
    finally:
        engine("volume", "rm", bystander)


def test_a_container_that_was_on_its_way_when_its_lab_was_killed_is_removed_too(profile, tmp_path):
    engine = find_engine()
    slow_engine = tmp_path / engine.name
    slow_engine.write_text(KILL_THE_CALLER.format(engine=shutil.which(engine.name)))
    slow_engine.chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    killed = subprocess.run([sys.executable, "-c", HOLD_A_LAB, profile], env=env, timeout=300)
    assert killed.returncode == -signal.SIGKILL

    remove_orphans(engine)
    # Had the lab been removed first, the late call would have found no network.
    wait_until((tmp_path / "status").exists)
    assert (tmp_path / "status").read_text() == "0\n"
    assert remains(profile) == []


def test_the_practice_cluster_from_a_killed_start_to_down(profile):
    stop_midway(["-m", "hpcguide", "lab", "up"], profile, signal.SIGKILL)
    assert "kn010" in hpcguide("lab", "up", profile).stdout

    script = 'cat > kept; pwd; id -un; printf "<%s>" "$@" >&2; exit 7'
    words = ["sh", "-c", script, "sh", "a b", "$(id)", "--help"]
    result = hpcguide("lab", "run", profile, "--", *words, input="my work\n")
    assert result.returncode == 7
    assert result.stdout == "/scratch/student\nstudent\n"
    assert result.stderr == "<a b><$(id)><--help>"
    assert hpcguide("lab", "shell", profile, input="hostname\n").stdout == "klogin01\n"

    check_that_signals_end_the_job(profile)

    submit = ["sbatch", "--parsable", "--time=5", "--array=1-3", "-o", "%j.log", "--wrap=true"]
    array = int(hpcguide("lab", "run", profile, "--", *submit).stdout)
    wait_until(lambda: not queue(profile))
    hpcguide("lab", "run", profile, "--", "scancel", "55555")

    with profile.open("a") as file:
        file.write('[partitions.gpubase_l40s_b1]\nmax_time = "02:00:00"\n')
    script = "cat kept; sinfo -h -o %l -p gpubase_l40s_b1"
    assert hpcguide("lab", "run", profile, "--", "sh", "-c", script).stdout == "my work\n2:00:00\n"
    # The array's tasks took three ids, and the job that fills the absent nodes takes one.
    assert int(hpcguide("lab", "run", profile, "--", *submit).stdout) == array + 4

    assert hpcguide("lab", "down", profile).returncode == 0
    assert remains(profile) == []


def test_pbs_job_ids_go_on_after_a_power_cut(profile):
    profile.write_text('format = 1\nextends = "nscc"\n')
    qsub = ["qsub", "-P", "personal-student", "-l", "select=1:ncpus=1", "-h", "--", "/bin/true"]

    def submit():
        result = hpcguide("lab", "run", profile, "--", *qsub)
        assert result.returncode == 0, result.stderr
        assert "lab:" not in result.stderr
        return int(result.stdout.partition(".")[0])

    before = submit()
    check_that_qsub_tells_of_absent_nodes(profile)
    find_engine()("kill", f"hpcguide-{profile.stem}-controller")
    assert submit() > before
