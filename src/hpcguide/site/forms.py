"""The forms in which a page runs `new`, `check` and `why`. docs/assets/ has their scripts."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from hpcguide.browser import Tools
from hpcguide.clusters import Profile
from hpcguide.evidence.proofs import LEVELS, Evidence, Proof
from hpcguide.jobs.catalog import TEMPLATES
from hpcguide.jobs.render import template_names
from hpcguide.pages.form import USUAL_TEMPLATE
from hpcguide.pages.requests import guides_environment
from hpcguide.pages.routes import Route
from hpcguide.site.downloads import PYODIDE_FOLDER
from hpcguide.site.markup import render

_MADE_BY = re.compile(r"^# Made by: hpcguide new (\S+)", re.MULTILINE)


def forms(
    profile: Profile, routes: Iterable[Route], evidence: Evidence, badges: str
) -> dict[str, Callable[[], str]]:
    """What makes each one's HTML, by the name that a page calls."""
    common = {"cluster": profile, "pyodide": PYODIDE_FOLDER, "badges": badges}
    return {
        "script_form": lambda: render(
            "script_form.html",
            templates={name: TEMPLATES[name] for name in template_names(profile)},
            usual_template=USUAL_TEMPLATE,
            usual_env=guides_environment(profile),
            chosen=Tools(profile).new({})["chosen"],
            runs=template_runs(routes, evidence),
            **common,
        ),
        "script_files": lambda: render("script_files.html", files=Tools(profile).new({})["files"]),
        "script_box": lambda: render("script_box.html", **common),
        "log_matcher": lambda: render("log_box.html", **common),
    }


def template_runs(routes: Iterable[Route], evidence: Evidence) -> dict[str, Proof]:
    """For each template whose script a page has run in this cluster's lab, the best such run."""
    found: defaultdict[str, list[Proof]] = defaultdict(list)
    for route in routes:
        scripts = {b: made[1] for b in route.blocks if b.file and (made := _MADE_BY.search(b.text))}
        for block, proof in evidence.proofs(route).items() if scripts else ():
            if block in scripts and proof.level in ("ran", "stand-in"):
                found[scripts[block]].append(proof)
    return {name: max(found[name], key=lambda proof: LEVELS.index(proof.level)) for name in found}
