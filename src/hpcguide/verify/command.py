"""`hpcguide site verify`: choose the pages, set up the lab, and give the pages to pytest."""

import contextlib
import json
import os
import signal
from collections.abc import Sequence
from pathlib import Path

import click

from hpcguide.errors import InputError, guess
from hpcguide.evidence.proofs import Evidence
from hpcguide.evidence.sealed import EvidenceError
from hpcguide.lab import LabError
from hpcguide.lab.build import ensure_image
from hpcguide.lab.containers import remove_orphans
from hpcguide.lab.engine import find_engine
from hpcguide.lab.provision import provision_engine
from hpcguide.pages import originals
from hpcguide.pages.project import Project
from hpcguide.pages.routes import LOCAL, Route
from hpcguide.pages.sources import CONFIG, address_of, command


def verify(
    *,
    targets: Sequence[str],
    changed: bool,
    only_stale: bool,
    mode: str | None,
    no_layers: bool,
    slowest: int,
    at_once: int | None,
    only_list: bool,
) -> int:
    """The arguments are the command's options, and the result is its exit status."""
    mode = mode or ("check" if os.environ.get("CI") else "write")
    project = Project(Path.cwd())
    evidence, routes = Evidence(project.root), _routes(project, targets)
    writes = mode == "write" and not (only_stale or only_list)
    for path in evidence.orphans(routes) if (writes or mode == "check") and not targets else ():
        if mode == "check":
            raise EvidenceError(f"{path} belongs to no page. Delete it.")
        path.unlink()
    # This reads all the stored evidence, so an edit by hand is found before anything runs.
    stale = [route for route in routes if not evidence.is_current(route)]
    if no_layers:
        for each in (each for each in stale if each.layer):
            run = f"{command(project.root, 'verify')} {each.cluster} docs/{each.page.name}"
            click.echo(f"Left out, though its evidence is stale: run `{run}`.", err=True)
        routes, stale = ([each for each in some if not each.layer] for some in (routes, stale))
    status = 0
    if only_list:
        click.echo(json.dumps(list(dict.fromkeys(route.cluster for route in routes))))
    elif only_stale:
        click.echo("".join(f"{each.cluster} docs/{each.page.name}\n" for each in stale), nl=False)
    elif changed and not stale:
        click.echo("No block has changed since it last ran. --all runs them anyway.", err=True)
    elif not routes:
        raise InputError("--no-layers leaves none of these pages to run.")
    else:
        options = [f"--evidence={mode}", *([f"--durations={slowest}"] if slowest else [])]
        status = _pytest(project, stale if changed else routes, options, at_once)
    for change in originals.changes(project):
        click.echo(change, err=True)
    if writes:
        originals.remember(project)
    return status


def _routes(project: Project, targets: Sequence[str]) -> list[Route]:
    """Clusters and pages narrow each other."""
    clusters, docs = [LOCAL, *project.clusters], project.root / "docs"
    names: list[str] = []
    for target in (target for target in targets if target not in clusters):
        places = {(base / target).resolve() for base in (project.root, docs)}
        places |= {Path(f"{place}.md") for place in places}
        found = [
            name
            for name in project.page_names
            for path in (docs / name, docs / address_of(name), project.source_of(name))
            if places & {path, *path.parents}
        ]
        if not found:
            hint = guess(target.removeprefix("docs/"), [*clusters, *project.page_names])
            hint += f"Give a page's path, or one of {', '.join(clusters)}."
            raise InputError(f"{target!r} is neither a cluster nor a page. {hint}")
        names += found
    wanted = set(targets) & set(clusters) or clusters
    pairs = (
        (name, cluster)
        for name in dict.fromkeys(names or project.page_names)
        for cluster in project.clusters_of(name)
        if (cluster or LOCAL) in wanted
    )
    routes = [route for pair in pairs if (route := project.route(*pair)).blocks]
    if targets and not routes:
        raise InputError(f"There are no blocks to run in {' '.join(targets)}.")
    return routes


def _pytest(
    project: Project, routes: Sequence[Route], options: list[str], at_once: int | None
) -> int:
    import pytest  # --stale and --list work where the lab's tools are not installed.

    from hpcguide.verify.progress import Progress

    if any(route.profile for route in routes):
        ensure_image(provision_engine())
    # More than the CPUs, since a lab often waits.
    at_once = at_once or min((os.cpu_count() or 1) + 2, 6)
    workers = min(at_once, len({route.cluster for route in routes}))
    options += [f"--numprocesses={workers if workers > 1 else 0}", "--dist=loadgroup"]
    options += ["--no-loadscope-reorder", "-c", os.devnull, f"--rootdir={project.root}"]
    options += ["-p", "hpcguide.verify.plugin", "-p", "no:cacheprovider", "--quiet", "-rN"]
    options += ["--no-header"]  # Also silences xdist, whose talk of "nodes" would mislead here.
    options += [f"--page={route.cluster}:{route.page.name}" for route in routes]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as for Ctrl-C.
    status = pytest.main([*options, str(project.root / CONFIG)], [Progress(len(routes))])
    if status == pytest.ExitCode.INTERRUPTED:  # xdist kills a worker that is slow to clean up.
        with contextlib.suppress(LabError):
            remove_orphans(find_engine())
    return min(status, 1)
