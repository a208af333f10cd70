"""The template picker: its form, and for each cluster the scripts that the lab has accepted."""

import json
from collections.abc import Iterator

from hpcguide.evidence.proofs import Evidence
from hpcguide.jobs.catalog import TEMPLATES
from hpcguide.jobs.sources import PYPROJECT, REQUIREMENTS
from hpcguide.pages.functions import slot
from hpcguide.pages.offers import PICKER_PAGE, Offer
from hpcguide.pages.project import Project
from hpcguide.pages.routes import PickerRoute
from hpcguide.site.highlight import highlighted
from hpcguide.site.markup import html_template
from hpcguide.site.own_names import names_form

_PLACE = slot("template_picker")
_FOLDER = PICKER_PAGE.removesuffix(".md")


def with_picker(html: str, project: Project, root_url: str, badges_url: str) -> str:
    if _PLACE not in html:
        return html
    guides = list(project.clusters.values())
    form = names_form(guides, guides, root_url)
    return html.replace(_PLACE, html_template("picker.html").render(form=form, badges=badges_url))


def picker_files(project: Project) -> Iterator[tuple[str, str]]:
    """The path and content of each file that assets/picker.js fetches or links to."""
    if PICKER_PAGE not in project.page_names:
        return
    companions: dict[str, str] = {}
    for route in project.routes(PICKER_PAGE):
        assert isinstance(route, PickerRoute)
        assert route.profile
        scripts = []
        for block, proof in Evidence(project.root).proofs(route).items():
            if proof.level != "accepted":
                continue
            offer = route.offers[block]
            paths = {name: _path(route, offer, name) for name in offer.job.files}
            companions |= {paths[name]: text for name, text in offer.job.files.items()}
            gpu = route.profile.gpus.get(offer.gpu_type or "")
            scripts.append(
                {
                    "template": offer.template,
                    "summary": TEMPLATES[offer.template].summary,
                    "gpu": offer.gpu_type or "none",
                    "model": f"{offer.gpu_type}: {gpu.model}" if gpu else "None",
                    "env": offer.env,
                    "filename": offer.job.filename,
                    "html": highlighted(block, [route.profile]),
                    "files": paths,
                    "warning": offer.job.warning,
                    "standIns": proof.stand_ins,
                }
            )
        yield f"{_FOLDER}/{route.cluster}.json", json.dumps(scripts, separators=(",", ":"))
    yield from ((f"{_FOLDER}/{path}", text) for path, text in companions.items())


def _path(route: PickerRoute, offer: Offer, name: str) -> str:
    """A template's files are the same everywhere, but for the PyTorch that it requires."""
    own = f"{route.cluster}/{offer.gpu_type}/" if name in (REQUIREMENTS, PYPROJECT) else ""
    return f"files/{offer.template}/{own}{name}"
