"""A lab with train.py, the job scripts and one .venv, and the few things that tests do in it."""

import json
import time
from pathlib import Path

import pytest
from checkout import packed

from hpcguide.jobs.render import render_job

# Generous, since only a failing test waits this long.
PATIENCE = 400


class Bench:
    def __init__(self, lab):
        self.lab = lab
        if lab.run("test -e ready").status:
            self._furnish()

    def _furnish(self):
        for name, text in render_job("resume", self.lab.profile).files.items():
            self.lab.write(name, text)
        for program in Path(__file__).with_name("in_lab").glob("*.py"):
            self.lab.write(program.name, program.read_text())
        self.lab.write("source.tar", packed())
        self.run(
            f"module load {' '.join(self.lab.profile.software.python_modules)} && "
            "tar --one-top-level -xf source.tar && python3 -m venv .venv && "
            ".venv/bin/pip install --quiet -r requirements.txt ./source && "
            # Once, so that many ranks do not all compile the same modules at the same time.
            ".venv/bin/python train.py --steps=1 && .venv/bin/hpcguide net && touch ready"
        )

    def run(self, script, **where):
        result = self.lab.run(script, timeout=PATIENCE, **where)
        assert result.status == 0, result.stdout + result.stderr
        return result.stdout

    def submit(self, template, hosts, arguments="", *, options="", before="", **request):
        """Submit a template as `hpcguide new` writes it, but small enough to share nodes."""
        job = render_job(template, self.lab.profile, nodes=len(hosts), **request)
        self.lab.write(job.filename, job.script)
        small = f"--mem=4G --cpus-per-task=2 --nodelist={','.join(hosts)} {options}"
        return int(self.run(f"{before} sbatch --parsable {small} {job.filename} {arguments}"))

    def finish(self, job):
        return self.lab.wait_for_job(job, timeout=PATIENCE)

    def has_reached(self, job, event):
        """Whether in_lab/disturbed.py has got to `event`. Fails if it never will."""
        [now] = [each for each in self.lab.jobs() if each.id == job]
        reached = self.lab.run(f"test -e {job}.{event}").status == 0
        assert reached or now.active, self.lab.log_of([now])
        return reached

    def wait_until(self, job, event):
        deadline = time.monotonic() + PATIENCE
        while not self.has_reached(job, event):
            assert time.monotonic() < deadline, f"job {job} never got to {event}"
            time.sleep(0.5)

    def distances(self, reference, paths):
        """The largest difference of one weight between `reference` and each checkpoint."""
        return json.loads(self.run(f".venv/bin/python distances.py {reference} {' '.join(paths)}"))


@pytest.fixture(scope="module")
def killarney(lab_of):
    """kn010 to kn013 stay healthy. test_faults.py breaks the others."""
    return Bench(lab_of("killarney", [f"kn{number:03}" for number in range(9, 20)]))


@pytest.fixture(scope="module")
def mila(lab_of):
    return Bench(lab_of("mila", [f"cn-l{number:03}" for number in range(1, 7)]))
