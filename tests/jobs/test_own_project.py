"""A user's own package and program, in the lab, with no edit to what `hpcguide new` writes."""

import re
import time
from pathlib import Path

import pytest
from workspace import DEADLINE, Workspace

from hpcguide.jobs.render import render_job

pytestmark = pytest.mark.lab

PACKAGE = {
    "pyproject.toml": (
        '[project]\nname = "fit"\nversion = "1"\ndependencies = ["tqdm"]\n'
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
    ),
    "src/fit/__init__.py": "",
    "src/fit/train.py": "import sys, tqdm; print('trained in', sys.prefix, sys.argv[1:])",
}
TRAIN = ["python", "-m", "fit.train"]
EPOCHS = (Path(__file__).with_name("in_lab") / "epochs.py").read_text()
DEAF = ["bash", "-c", "trap 'echo heard' USR1; echo busy; while true; do sleep 1; done"]
UV = "PATH=/opt/tools/bin:$PATH"


def on(*clusters):
    """A cluster's tests stay together, so that they share its lab."""
    cases = [pytest.param(c, marks=pytest.mark.xdist_group(f"own-{c}")) for c in clusters]
    return pytest.mark.parametrize("cluster", cases)


def folder(lab, name, files=()):
    work = Workspace(lab, name)
    work.files = dict(files)
    return work


@on("killarney", "nscc", "mila")
def test_a_package_with_only_a_pyproject_completes(lab_of, cluster):
    work = folder(lab_of(cluster), "package", PACKAGE)
    assert "/package/.venv []" in work.finish(work.submit("gpu", command=TRAIN))
    for env in (".venv", f"{work.folder}/.venv/"):
        assert "/package/.venv []" in work.finish(work.submit("gpu", env=env, command=TRAIN))
    if cluster != "killarney":
        prefix = ["python", "-c", "import sys; print(sys.prefix)"]
        assert work.finish(work.submit("gpu", env="conda:base", command=prefix)) == "/opt/conda\n"


@on("mila")
def test_uv_builds_from_the_lock_and_a_folder_with_no_environment_says_so(lab_of, cluster):
    work = folder(lab_of(cluster), "locked", PACKAGE)
    work.run(f"{UV} uv lock")
    for env in ("auto", "uv"):
        assert "/locked/.venv" in work.finish(
            work.submit("gpu", variables=UV, env=env, command=TRAIN)
        )
        work.run("grep -q '^uv ' .venv/pyvenv.cfg && test ! -e .venv/unfinished && rm -r .venv")
    assert "not uv.lock" in work.finish(work.submit("gpu", command=TRAIN))

    bare = folder(work.lab, "bare")
    assert "no environment is activated" in bare.finish(bare.submit("cpu", command=["true"]))
    assert "9592 primes" in bare.finish(bare.submit("cpu", variables=UV, env="uv"))


@on("killarney")
def test_uv_keeps_an_environment_that_was_built_from_the_sites_python(lab_of, cluster):
    work = folder(lab_of(cluster), "kept", PACKAGE)
    work.run(f"{UV} uv sync --python /opt/python/bin/python3 && touch .venv/mine")
    for env in ("auto", "uv"):
        work.finish(work.submit("gpu", variables=UV, env=env, command=TRAIN))
        work.run("test -e .venv/mine")


@on("mila")
def test_a_shell_line_has_variables_pipes_and_the_scripts_arguments(lab_of, cluster):
    work = folder(lab_of(cluster), "line", {"show.py": "import sys; print(sys.argv[1:])"})
    job = render_job("gpu", work.profile, env="none", shell="python3 show.py $SCRATCH | tr a-z A-Z")
    work.files[job.filename] = job.script
    log = work.finish(work.submit_file(f"{job.filename} 'two words'"))
    assert log == f"{[work.profile.workdir.upper(), 'TWO WORDS']}\n"
    work.finish(work.submit("gpu", env="none", shell="false | cat"), "FAILED")


def wait_for_count(work, job, text, count):
    deadline = time.monotonic() + DEADLINE
    while work.wait_for_log(job, text).count(text) < count:
        assert time.monotonic() < deadline
        time.sleep(0.5)


def warn_when_busy(work, job, attempts):
    for attempt in range(1, attempts + 1):
        wait_for_count(work, job, "busy", attempt)
        work.run(f"scancel --batch --signal=USR1 {job}")


def resume(work, options="", **request):
    job = render_job("resume", work.profile, env="none", cpus=1, mem="1G", **request)
    work.files |= {job.filename: job.script, "epochs.py": EPOCHS}
    return work.submit_file(f"{options} {job.filename}")


@on("mila")
def test_a_program_that_handles_no_signal_finishes_across_limits_and_preemption(lab_of, cluster):
    limits, preempted = (folder(lab_of(cluster), name) for name in ("limits", "preempted"))
    first, second = limits.lab.topology.nodes[:2]
    command = ["python3", "epochs.py", "state"]
    # Slurm's next round of checks finds the limit near, and sends the warning.
    overrun = folder(limits.lab, "overrun")
    deaf = resume(overrun, f"--time=1 --nodelist={first}", command=DEAF)
    by_limit = resume(limits, f"--time=2 --nodelist={first}", command=command)
    job = resume(
        preempted, f"--nodelist={second} --gres=gpu:4", shell="python3 epochs.py state | cat"
    )
    wait_for_count(preempted, job, "busy", 1)
    preempted.run(f"sbatch --partition=main --gres=gpu:1 --nodelist={second} --wrap true")
    wait_for_count(preempted, job, "busy", 2)
    preempted.run(f"scancel --batch --signal=USR1 {job}")
    for work, each in ((preempted, job), (limits, by_limit)):
        wait_for_count(work, each, "finished", 1)
        log = work.finish(each)
        assert re.findall(r"starting after epoch (\d)", log)[-1] == "4"
        assert log.count("back to the queue") >= (2 if work is limits else 1)
    # One that ignores the warning runs into the limit itself, and is requeued from there.
    assert "DUE TO TIME LIMIT" in overrun.wait_for_log(deaf, "Attempt 2")
    overrun.run(f"scancel {deaf}")


@on("mila")
def test_a_program_that_never_saves_or_is_cancelled_is_not_requeued_for_ever(lab_of, cluster):
    work = folder(lab_of(cluster), "never")
    job = resume(work, shell="echo busy; sleep 3600")
    warn_when_busy(work, job, 3)
    wait_for_count(work, job, "saved nothing", 1)
    assert work.finish(job, "FAILED").count("Attempt") == 3

    job = resume(work, command=DEAF)
    warn_when_busy(work, job, 1)
    work.wait_for_log(job, "heard")
    work.run(f"scancel {job}")
    assert "back to the queue" not in work.finish(job, "CANCELLED")


@on("nscc")
def test_under_pbs_it_finishes_across_two_limits_as_a_chain_of_jobs(lab_of, cluster):
    work = folder(lab_of(cluster), "chain", {"epochs.py": EPOCHS})
    job = render_job("resume", work.profile, env="none", command=["python3", "epochs.py", "state"])
    work.files[job.filename] = job.script
    # The script stops the program two minutes before this limit.
    first = work.submit_file(f"-l walltime=00:02:08 {job.filename}")
    work.run("until grep -qs finished resume.o*; do sleep 0.5; done")
    logs = work.run("cat $(ls -v resume.o*)")
    assert re.findall(r"starting after epoch (\d)", logs)[-1] == "4"
    assert f"Attempt 3 of job {first}" in logs
    assert {
        work.lab.wait_for_job(n).state for n in re.findall(r"\d+", work.run("ls resume.o*"))
    } == {"COMPLETED"}


@on("nscc")
def test_under_pbs_what_the_script_exports_reaches_every_rank(lab_of, cluster):
    show = '#!/bin/bash\necho "$1 $HF_HOME $CUDA_VISIBLE_DEVICES"\n'
    work = folder(lab_of(cluster), "exports", {"bin/torchrun": show})
    script = render_job("multi-node", work.profile, env="none", gpus=1, command=["true"]).script
    exports = "chmod +x bin/*\nexport PATH=$PWD/bin:$PATH HF_HOME='two words'\nmapfile"
    work.files["ours.pbs"] = script.replace("mapfile", exports, 1)
    log = work.finish(work.submit_file("ours.pbs"))
    seen = re.findall(r"--node-rank=(\d) two words GPU-0*(\d)-", log)
    assert sorted(seen) == [("0", "0"), ("1", "1")]
