"""The template picker's files: the scripts that the lab has accepted, and their programs."""

import json
from collections.abc import Iterator

from hpcguide.evidence.proofs import Evidence
from hpcguide.jobs.catalog import TEMPLATES
from hpcguide.jobs.sources import PYPROJECT, REQUIREMENTS
from hpcguide.pages.offers import PICKER_PAGE
from hpcguide.pages.routes import PickerRoute
from hpcguide.site.highlight import highlighted

_FOLDER = PICKER_PAGE.removesuffix(".md")


def picker_files(route: PickerRoute, evidence: Evidence) -> Iterator[tuple[str, str]]:
    """The path and content of each file that assets/picker.js fetches or links to."""
    assert route.profile
    scripts, programs = [], dict[str, str]()
    for block, proof in evidence.proofs(route).items():
        if proof.level != "accepted":
            continue
        offer = route.offers[block]
        # A template's files are the same for every GPU, but for the PyTorch that it requires.
        folders = dict.fromkeys((REQUIREMENTS, PYPROJECT), f"{offer.gpu_type}/")
        paths = {
            name: f"files/{offer.template}/{folders.get(name, '')}{name}"
            for name in offer.job.files
        }
        programs |= {f"{_FOLDER}/{paths[name]}": text for name, text in offer.job.files.items()}
        gpu = route.profile.gpus.get(offer.gpu_type or "")
        scripts.append(
            {
                "template": offer.template,
                "summary": TEMPLATES[offer.template].summary,
                "gpu": offer.gpu_type or "none",
                "model": f"{offer.gpu_type}: {gpu.model}" if gpu else "None",
                "env": offer.env,
                "filename": offer.job.filename,
                "html": highlighted(block, route.profile),
                "files": paths,
                "warning": offer.job.warning,
                "standIns": proof.stand_ins,
            }
        )
    yield f"{_FOLDER}/scripts.json", json.dumps(scripts, separators=(",", ":"))
    yield from programs.items()
