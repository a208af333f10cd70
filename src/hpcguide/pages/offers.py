"""The scripts that the site's picker may offer: each template, GPU type and environment."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from hpcguide.clusters import Profile
from hpcguide.errors import HpcguideError
from hpcguide.jobs.catalog import TEMPLATES
from hpcguide.jobs.render import Job, template_names
from hpcguide.jobs.torch_builds import wheelhouse_misfit
from hpcguide.pages.requests import guides_environment, job

PICKER_PAGE = "job-scripts.md"


@dataclass(frozen=True)
class Offer:
    template: str
    gpu_type: str | None
    env: str
    job: Job

    @property
    def name(self) -> str:
        return ", ".join(filter(None, (self.template, self.gpu_type, self.env)))


def offers(profile: Profile) -> Iterator[Offer]:
    """The usual GPU type comes first, and the environment that the first page built."""
    kinds = sorted(profile.gpus, key=lambda kind: kind != profile.defaults.gpu)
    fresh = "uv" if wheelhouse_misfit(profile) else "auto"
    for name in template_names(profile):
        template = TEMPLATES[name]
        envs = ["auto"] if template.needs_containers else [guides_environment(profile), fresh]
        for kind, env in product([None] if template.needs_gpus == "never" else kinds, envs):
            with contextlib.suppress(HpcguideError):  # Such as two nodes of which there is one.
                yield Offer(name, kind, env, job(profile, name, gpu_type=kind, env=env))
