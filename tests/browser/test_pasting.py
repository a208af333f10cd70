"""What the Copy buttons give works in the lab as it is, where job ids start at 1."""

import contextlib
import re
from dataclasses import replace
from pathlib import Path

import pytest
from browser.reading import copied

from hpcguide.lab import Lab
from hpcguide.pages.project import Project
from hpcguide.verify.replay import Replay
from hpcguide.verify.stage import LabStage

ROOT = Path(__file__).parents[2]


def as_copied(visit, route):
    """The page's route, with each command and file in the words of its Copy button."""
    page = visit(
        f"clusters/{route.cluster}/{route.page.address}".replace("index.md", "").replace(".md", "/")
    )
    blocks = []
    for block, shown in zip(route.blocks, page.locator(".block").all(), strict=True):
        if block.kind != "output":
            text = copied(page, shown) + "\n"
            origins = (block.origin,) * text.count("\n")
            block = replace(
                block, language="bash", source=text, line_origins=origins, file=None, append=None
            )
        blocks.append(block)
    page.close()
    return replace(route, page=replace(route.page, blocks=blocks))


@pytest.mark.lab
@pytest.mark.parametrize("cluster", ["fir", "lrz", "nscc"])
def test_copied_text_needs_no_edit(visit, cluster):
    project = Project(ROOT)
    pages = (f"clusters/{cluster}/index.md", "jobs.md", "how-to/jupyter.md")
    routes = [as_copied(visit, project.route(name, cluster)) for name in pages]
    examples = {int(n) for route in routes for n in re.findall(r"\b4\d{3}\b", route.page.text)}
    with Lab.start(project.clusters[cluster]) as lab:
        for route in routes:
            with contextlib.closing(Replay(route, LabStage(lab))) as replay:
                replay.play(route.blocks[-1])
                replay.finish()
        ids = {job.id for job in lab.jobs()}
    assert len(ids) > 5
    assert examples
    assert not ids & examples
