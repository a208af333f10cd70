"""Paste commands into a lab, as a reader who has done a handbook's first page."""

import contextlib
from dataclasses import replace
from pathlib import Path

from hpcguide.lab import Lab
from hpcguide.lab.topology import LAPTOP
from hpcguide.pages.blocks import Block
from hpcguide.pages.project import Project
from hpcguide.verify.replay import Replay
from hpcguide.verify.stage import LabStage


class Reader:
    def __init__(self, lab, project):
        self.lab = lab
        self._page = project.route("job-scripts.md", lab.profile.name)
        self._play(self._page.first)

    def download(self, name, content):
        save = f"mkdir -p ~/Downloads && cat > ~/Downloads/{name}"
        assert self.lab.run(save, host=LAPTOP, input=content).status == 0

    def paste(self, *, on_laptop=None, on_login):
        """Log in, paste, and insist that each job ends COMPLETED. Returns those jobs."""
        before = {job.id for job in self.lab.jobs()}
        texts = [(on_laptop, "laptop", 2), (on_login, "login", 1)]
        pasted = [_block(text, on, terminal) for text, on, terminal in texts if text]
        page = replace(self._page.page, blocks=self._page.blocks[:2] + pasted)
        self._play(replace(self._page, page=page))
        return [job for job in self.lab.jobs() if job.id not in before]

    def _play(self, route):
        with contextlib.closing(Replay(route, LabStage(self.lab))) as replay:
            replay.play(route.blocks[-1])
            replay.finish()


def _block(text, on, terminal):
    origins = ("a paste",) * (text.count("\n") + 1)
    return Block("bash", f"{text}\n", "a paste", origins, (0, 0), on, terminal=terminal)


@contextlib.contextmanager
def reader_on(cluster):
    project = Project(Path(__file__).parents[1])
    with Lab.start(project.clusters[cluster]) as lab:
        yield Reader(lab, project)
