"""Every task of the project. `./nox -l` lists them."""

import atexit
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import nox
from nox.command import CommandFailed

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "venv"
nox.options.reuse_venv = "yes"
nox.options.error_on_missing_interpreters = True
nox.options.stop_on_first_error = True

_PROVISION = ("python", "-m", "hpcguide.lab.provision")
_SITE = ("hpcguide", "site")
_VERIFY = (*_SITE, "verify", "--all")
_PROJECT = Path("pyproject.toml")
_SOURCE_FOLDERS = (".ci", "benchmarks", "snippets", "src", "templates", "tests")
_SHELL_SHEBANG = re.compile(rb"#!.*\b(ba)?sh\b")
# More than the CPUs, since a lab often waits.
_WORKERS = min((os.cpu_count() or 1) + 2, 6)
_SIDE_BY_SIDE = (f"--numprocesses={_WORKERS}", "--dist=loadgroup", "--no-loadscope-reorder")
# What people install, and what `-s gpu` runs. The rest needs the site's tools, and so Python 3.11.
_PACKAGE_TESTS = (
    *(f"tests/{name}" for name in ("cli", "clusters", "ddp", "failures", "jobs", "lab", "net")),
    *("tests/test_nox.py", "tests/pages/test_pages.py", "tests/live/test_without_a_lab.py"),
)
# Slurm with a wheelhouse, PBS, and jobs in a container.
_REPLAYED = ("killarney", "nscc", "lrz", "docs/clusters", "docs/jobs.md", "docs/several-nodes.md")
# hpcguide.verify.report adds to this file.
_FAILURES = Path(__file__).parent / ".cache/failures" / time.strftime("%Y-%m-%d-%H%M%S.log")


@atexit.register
def _name_failures() -> None:
    if _FAILURES.exists():
        print(f"The failures, with their transcripts, are in {_FAILURES}", file=sys.stderr)


def _check(session: nox.Session, *commands: tuple[str, ...]) -> None:
    """Run them all, even after one has failed, and keep their failures in one file."""
    failed = []
    for command in commands:
        try:
            session.run(*command, env={"HPCGUIDE_FAILURES": str(_FAILURES)})
        except CommandFailed:
            failed.append(" ".join(command))
    if failed:
        session.error("; ".join(failed))


def _browser_tests(*, every_page: bool) -> list[tuple[str, ...]]:
    # A lab adds network interfaces, and every Chromium then drops the requests it has under way.
    chosen = "not lab" if every_page else "not lab and not same_layout"
    without_lab = ("pytest", "tests/browser", "-m", chosen, *_SIDE_BY_SIDE)
    return [without_lab, ("pytest", "tests/browser", "-m", "lab")] if every_page else [without_lab]


def _install(session: nox.Session, extras: str, group: str | None = None) -> None:
    """Install the package with extras, and a group, unless pyproject.toml is as it was."""
    stamp = Path(session.virtualenv.location) / "installed-from.toml"
    wanted = f"# {Path.cwd()}\n{_PROJECT.read_text()}"
    if not stamp.exists() or stamp.read_text() != wanted:
        project, package = nox.project.load_toml(_PROJECT), f".[{extras}]" if extras else "."
        others = nox.project.dependency_groups(project, group) if group else ()
        # Compiling takes half of an install's time, and little of it is ever imported.
        session.install("--no-compile", "--editable", package, *others)
        stamp.write_text(wanted)


def _install_with_lab(session: nox.Session, extras: str, group: str) -> None:
    _install(session, extras, group)
    session.run(*_PROVISION)


def _start_image(session: nox.Session) -> None:
    """Build the lab's image meanwhile. The sessions that need it wait, and repeat any failure."""
    session.run(*_PROVISION, "engine")
    python, *module = _PROVISION
    with (Path(session.virtualenv.location) / "image.log").open("w") as log:
        subprocess.Popen([Path(session.bin, python), *module], stdout=log, stderr=log)


def _shell_files() -> list[Path]:
    """Shell by name or by first line. The tests check Jinja templates once they are rendered."""
    files = (path for folder in _SOURCE_FOLDERS for path in sorted(Path(folder).rglob("*")))
    return [
        path
        for path in files
        if path.is_file()
        and path.suffix != ".j2"
        and (path.suffix == ".sh" or _SHELL_SHEBANG.match(path.read_bytes()))
    ]


@nox.session
def evidence(session: nox.Session) -> None:
    """List the pages whose evidence is stale, which fails in CI. Needs no containers."""
    _install(session, "live")
    due = session.run(*_VERIFY, "--stale", silent=True, stderr=None)
    if due and os.environ.get("CI"):
        advice = "Run `./nox -s slurm -- --changed`, and commit evidence/."
        session.error(f"These runs have no current evidence:\n{due}{advice}")
    session.log(f"These runs are due:\n{due}" if due else "Every block has current evidence.")
    if not sys.argv[1:]:  # Every default session is to run, and this is the first.
        _start_image(session)


@nox.session
def lint(session: nox.Session) -> None:
    """Check all Python with ruff, all shell with ShellCheck, and the direction of imports."""
    _install(session, "", "lint")
    session.run("ruff", "check", ".", "nox")
    session.run("ruff", "format", "--check", ".", "nox")
    session.run("shellcheck", *_shell_files(), log=False)
    session.run("lint-imports")


@nox.session
def types(session: nox.Session) -> None:
    """Check the source with mypy, strictly."""
    _install(session, "site,verify", "types")
    session.run("mypy")


@nox.session
def quick(session: nox.Session) -> None:
    """Run the stale pages, the tests with no lab, and samples of all the rest."""
    _install(session, "site,verify", "all")
    session.run(*_PROVISION, "engine", "browser")
    session.run(*_SITE, "build")
    _check(session, (*_VERIFY, "--changed", "--no-layers"))
    _check(session, ("pytest", "-m", "not lab", *_SIDE_BY_SIDE))
    _check(session, *_browser_tests(every_page=False))
    session.run(*_PROVISION)  # On a new machine, the image has been building all this while.
    _check(session, (*_VERIFY, "--check", "--no-layers", *_REPLAYED))
    _check(session, ("pytest", "-m", "quick", *_SIDE_BY_SIDE))


@nox.session(default=False)
def full(session: nox.Session) -> None:
    """Run every page and every test, whatever the evidence says: `-- [CLUSTER ...] [tests]`."""
    _install_with_lab(session, "site,verify", "all")
    clusters = [each for each in session.posargs if each != "tests"]
    commands = [(*_VERIFY, *clusters)] if clusters or not session.posargs else []
    if "tests" in session.posargs or not session.posargs:
        session.run(*_PROVISION, "browser")
        commands += [("pytest", *_SIDE_BY_SIDE), *_browser_tests(every_page=True)]
        session.notify("lint")
        session.notify("types")
    _check(session, *commands)


@nox.session(default=False)
def docs(session: nox.Session) -> None:
    """Build the site into site/, strictly, or one handbook: `-- [CLUSTER]`."""
    _install(session, "site")
    session.run(*_SITE, "build", *session.posargs)


@nox.session(default=False)
def browser(session: nox.Session) -> None:
    """Go through the built site in the system's Chromium, which is installed if it is missing."""
    _install(session, "site,verify", "browser")
    session.run(*_PROVISION, "engine", "browser")
    chosen = [("pytest", "tests/browser", *session.posargs)]
    _check(session, *(chosen if session.posargs else _browser_tests(every_page=True)))


@nox.session(default=False)
def tests(session: nox.Session) -> None:
    """Run the package's tests. `-- -m "not lab"` leaves out those that start containers."""
    (_install if "not lab" in session.posargs else _install_with_lab)(
        session, "site,verify", "test"
    )
    _check(session, ("pytest", *_SIDE_BY_SIDE, *session.posargs))


@nox.session(default=False)
def slurm(session: nox.Session) -> None:
    """Run the pages' blocks in the lab: `-- [CLUSTER or PAGE ...] [--changed] [--stale]`."""
    _install(session, "verify")
    _check(session, (*_VERIFY, *session.posargs))


@nox.session(default=False, python="3.10")
def package(session: nox.Session) -> None:
    """Run the package's own tests on the oldest Python that it supports. Needs no containers."""
    _install(session, "verify", "package")
    options = (*_SIDE_BY_SIDE, "-m", "not lab")
    _check(session, ("pytest", *options, *_PACKAGE_TESTS, *session.posargs))


@nox.session(default=False)
def lock(session: nox.Session) -> None:
    """Lock the newest versions of the Python packages in the lab's store."""
    _install(session, "", "lock")
    session.run("python", "-m", "hpcguide.lab.lock")


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Print the figures of docs/maintaining/figures.md: `-- [NAME ...]`."""
    _install_with_lab(session, "site,verify", "all")
    session.run(*_PROVISION, "browser")
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session(default=False)
def screenshot(session: nox.Session) -> None:
    """Take the README's picture of the site again."""
    _install(session, "site,verify", "browser")
    session.run(*_PROVISION, "browser")
    session.run(*_SITE, "build")
    session.run("python", "tools/screenshot.py")


@nox.session(default=False)
def gpu(session: nox.Session) -> None:
    """Validate a handbook in an allocation, or the programs on a GPU machine: `-- --help`."""
    _install(session, "live")
    # After Ctrl-C, nox would kill it within a second, before it has ended what it started.
    session.run(*_SITE, "live", *session.posargs, interrupt_timeout=120, stderr=None)


@nox.session(default=False)
def serve(session: nox.Session) -> None:
    """Serve the site, or one handbook, which follows edits sooner: `-- [CLUSTER]`."""
    _install(session, "site")
    session.run(*_SITE, "serve", *session.posargs)
