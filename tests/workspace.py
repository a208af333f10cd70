"""A folder in a cluster's lab, from which tests submit what `hpcguide new` writes."""

import contextlib
import itertools
import re
import time

from hpcguide.errors import HpcguideError
from hpcguide.jobs.render import render_job, template_names
from hpcguide.lab.system import archive

DEADLINE = 600


def every_job(profile, envs):
    """Each template with each GPU type and each of these environments, where `new` allows it."""
    for template, kind, env in itertools.product(template_names(profile), profile.gpus, envs):
        with contextlib.suppress(HpcguideError):
            yield template, kind, env, render_job(template, profile, gpu_type=kind, env=env)


class Workspace:
    """One folder in a cluster's lab, so that its jobs share a .venv as a user's would."""

    def __init__(self, lab, name="templates"):
        self.lab, self.profile = lab, lab.profile
        self.folder = f"{lab.profile.workdir}/{name}"
        self.files = {}

    def run(self, script):
        """Run a script, after saving `files` in the same call: each call costs a login."""
        enter = f"mkdir -p {self.folder} && cd {self.folder} && tar -xm || exit"
        result = self.lab.run(f"{enter}\n{script}", input=archive(self.files), timeout=DEADLINE)
        assert result.status == 0, result.stdout + result.stderr
        return result.stdout

    def submit(self, template, *, variables="", **options):
        job = render_job(template, self.profile, **options)
        self.files = {**job.files, **self.files, job.filename: job.script}
        return self.submit_file(job.filename, variables)

    def submit_file(self, filename, variables=""):
        command = "qsub" if self.profile.pbs else "sbatch --parsable"
        job_id = int(re.match(r"\d+", self.run(f"{variables} {command} {filename}"))[0])
        self.files = {}  # Saving them again could replace one while the job reads it.
        return job_id

    def finish(self, job_id, state="COMPLETED"):
        job = self.lab.wait_for_job(job_id, timeout=DEADLINE)
        assert job.state == state, job.log
        return job.log

    def wait_for_log(self, job_id, text, count=1):
        deadline = time.monotonic() + DEADLINE
        while True:
            jobs = [job for job in self.lab.jobs() if job.id == job_id]
            if (log := self.lab.log_of(jobs)).count(text) >= count:
                return log
            assert any(job.active for job in jobs), log
            assert time.monotonic() < deadline, log
            time.sleep(0.5)
