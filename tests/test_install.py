"""The package works away from its checkout: its pages, profiles and lab travel with it."""

import os
import secrets
import shutil
import subprocess
import sys
import venv

import pytest
from checkout import copy_to


def run(*command, cwd, **options):
    # Neither the checkout nor a surrounding git command may leak in.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "GIT_"))}
    result = subprocess.run(
        command, cwd=cwd, env=env, capture_output=True, text=True, timeout=900, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def repository(folder):
    """The working tree as a new repository, so that what is not committed yet is tested too."""
    copy_to(folder, ".gitignore", ".gitattributes", evidence=True)
    run("git", "init", cwd=folder)
    return committed(folder)


def committed(folder):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.org")
    for step in ("add .", "commit --no-gpg-sign --no-verify --message=test"):
        run(*git, *step.split(), cwd=folder)
    return folder


def as_wheel(source):
    """Built by way of the source archive, as a release is."""
    shutil.rmtree(source / "dist", ignore_errors=True)
    run(sys.executable, "-m", "build", cwd=source)
    return next(source.glob("dist/*.whl")).as_uri()


def as_git_url(source):
    return f"git+file://localhost{source}"  # An old pip takes no URL without a host.


@pytest.mark.lab
@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_install_runs_new_check_and_lab(package, tmp_path):
    source = repository(tmp_path / "source")
    venv.create(tmp_path / "venv", with_pip=True)
    run(tmp_path / "venv/bin/pip", "install", package(source), cwd=tmp_path)
    shutil.rmtree(source)

    def hpcguide(*arguments, **options):
        return run(tmp_path / "venv/bin/hpcguide", *arguments, cwd=tmp_path, **options)

    # A name of its own, so that nobody's practice cluster is touched.
    profile = tmp_path / f"install-{secrets.token_hex(3)}.toml"
    profile.write_text('format = 1\nextends = "killarney"\ndefaults.lab_nodes = "kn[001-002]"\n')
    hpcguide("new", "stage-data", "--cluster", profile, "-d", "job")
    script, *others = hpcguide("new", "multi-node", "--cluster", profile, "-d", "job").split()
    assert others == ["job/train.py", "job/ddp.py", "job/requirements.txt"]
    assert (tmp_path / "job/data/points.csv").is_file()
    assert '"findings": []' in hpcguide("check", "--json", "--cluster", profile, script)
    try:
        text = (tmp_path / script).read_text()
        submitted = hpcguide("lab", "run", profile, "--", "sbatch", input=text)
    finally:
        hpcguide("lab", "down", profile)
    assert submitted.startswith("Submitted batch job ")


@pytest.mark.lab  # It starts none, but is as slow.
@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_install_builds_a_site_with_no_stale_block_and_takes_an_update(package, tmp_path):
    source, site = repository(tmp_path / "source"), tmp_path / "our-site"
    venv.create(tmp_path / "venv", with_pip=True)
    pip, hpcguide = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/hpcguide"
    run(pip, "install", "--no-compile", f"hpcguide[site,verify] @ {package(source)}", cwd=tmp_path)
    run(hpcguide, "site", "init", site, "--cluster", "mila", cwd=tmp_path)
    assert run(hpcguide, "site", "verify", "--stale", cwd=site) == ""

    with (source / "docs/help.md").open("a") as page:
        page.write("\nA new sentence.\n")
    update = f"hpcguide[site,verify] @ {package(committed(source))}"
    run(pip, "install", "--no-compile", "-U", update, cwd=tmp_path)
    shutil.rmtree(source)
    run(hpcguide, "site", "build", cwd=site)
    assert "A new sentence." in (site / "site/help/index.html").read_text()
    run(hpcguide, "site", "verify", "--all", "--check", "ssh.md", "reference/why.md", cwd=site)
