"""A user's own package and program, in the lab, with no edit to what `hpcguide new` writes."""

import re

import pytest
from workspace import Workspace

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


@on("mila")
def test_auto_follows_the_list_of_packages(lab_of, cluster):
    work = folder(
        lab_of(cluster), "changed", {"requirements.txt": "-r base.in\n", "base.in": "tqdm\n"}
    )
    has_both = {"command": ["python", "-c", "import tqdm, click"]}
    assert "No module named 'click'" in work.finish(work.submit("gpu", **has_both), "FAILED")
    # As rsync leaves it: older than the environment.
    work.run("echo click >> base.in && touch -d yesterday base.in")
    assert "Updating .venv" in work.finish(work.submit("gpu", **has_both))
    assert "Updating" not in work.finish(work.submit("gpu", **has_both))
    work.run("echo no-such-package >> requirements.txt")
    for _ in range(2):
        assert "use --env .venv" in work.finish(work.submit("gpu", **has_both), "FAILED")

    # One that the user built, here with no pip in it, changes only after the list has.
    work.run(f"rm -r .venv; echo tqdm > requirements.txt; {UV}; uv venv; uv pip install tqdm")
    assert "Updating" not in work.finish(work.submit("gpu", command=["true"]))
    work.run("rm .venv/built-from; echo click >> requirements.txt")
    assert "Updating .venv" in work.finish(work.submit("gpu", variables=UV, **has_both))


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
