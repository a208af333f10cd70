"""The checks that are no block of the handbook: GPU, training, network, templates and profile."""

import os
from collections.abc import Callable, Iterator, Mapping

from hpcguide.clusters import Profile
from hpcguide.clusters.survey.diff import differences
from hpcguide.clusters.survey.scheduler import describe
from hpcguide.clusters.survey.sources import ask_scheduler
from hpcguide.errors import HpcguideError
from hpcguide.evidence.records import PROBE, Hardware
from hpcguide.jobs.catalog import TEMPLATES
from hpcguide.jobs.render import Job
from hpcguide.jobs.sources import REQUIREMENTS
from hpcguide.live.hardware import hardware_of
from hpcguide.live.programs import judge_training, read_facts, training_arguments
from hpcguide.live.scripts import Scripts
from hpcguide.live.shell import Surroundings
from hpcguide.live.steps import Failed, NotRun, Step
from hpcguide.live.workspace import builds_image
from hpcguide.net.probe import probe
from hpcguide.pages.requests import granted_templates, job

_PROBE_SECONDS = 60
# Where the container template looks for its image, which a handbook may have left.
_IMAGES = "pytorch.s*"


class Checks:
    """Jobs start from `shell`, the handbook's folder, and so use the environment that it built."""

    def __init__(
        self, profile: Profile, scripts: Scripts, shell: Callable[[], Surroundings]
    ) -> None:
        self._profile, self._scripts, self._shell = profile, scripts, shell
        self._allocation = scripts.allocation
        self.hardware: Hardware | None = None
        self.use_image = builds_image(profile)

    def gpu(self) -> Step:
        return Step("GPU", "compute on one GPU, with the PyTorch that a job gets", self._try_gpu)

    def others(self) -> Iterator[Step]:
        yield Step("DDP training", f"train.py on {self._allocation}", self._train)
        yield Step("network", "hpcguide net probe", self._probe)
        for name in granted_templates(self._profile):
            yield from self._template(name)
        yield Step("profile", "hpcguide cluster diff", self._compare_profile)

    def _save(self, rendered: Job, files: Mapping[str, str]) -> None:
        for name, text in {rendered.filename: rendered.script, **files}.items():
            path = self._shell().cwd / name
            path.parent.mkdir(exist_ok=True)
            if name != REQUIREMENTS or not path.exists():
                self._scripts.save(path, text)

    def _try_gpu(self) -> str:
        try:
            # As the command of a template, it gets the site's modules, environment or container.
            kind, command = "container" if self.use_image else "gpu", ["python", PROBE.name]
            probe = job(self._profile, kind, name="describe-gpu", command=command)
            files = {**job(self._profile, kind).files, PROBE.name: PROBE.read_text("utf-8")}
            self._save(probe, files)
            output = self._scripts.execute(probe.filename, self._shell()).output
            if self._scripts.rehearsal:
                raise NotRun(
                    f"a rehearsal uses no GPU. PyTorch {read_facts(output)['torch']} loads"
                )
            self.hardware = hardware_of(output)
        except (Failed, OSError):
            self._scripts.obstacle = "the GPU check failed"
            raise
        return str(self.hardware)

    def _train(self) -> str:
        nodes, gpus = len(self._allocation.nodes), self._allocation.gpus
        ranks = nodes * gpus
        try:
            if self.use_image:
                rendered = job(self._profile, "container", name="train", nodes=nodes, gpus=gpus)
            else:  # These take their numbers of nodes and GPUs from the job's variables.
                rendered = job(self._profile, "multi-node" if nodes > 1 else "multi-gpu")
        except HpcguideError as error:
            raise NotRun(f"the profile allows no such template: {error}") from None
        self._save(rendered, rendered.files)
        execution = self._scripts.execute(
            rendered.filename,
            self._shell(),
            on_everything=True,
            arguments=training_arguments(ranks),
            reuse=True,
        )
        return judge_training(execution.output, ranks, on_gpus=not self._scripts.rehearsal)

    def _probe(self) -> str:
        report = probe(os.environ, _PROBE_SECONDS)
        if report.errors:
            raise Failed(report.errors[-1], "\n".join([*report.warnings, *report.errors]))
        return "the nodes connect"

    def _compare_profile(self) -> str:
        if self._profile.scheduler != "slurm":
            raise NotRun("only Slurm's output can be compared")
        scheduler = describe(ask_scheduler())
        if lines := differences(self._profile, scheduler):
            raise Failed("it differs from the scheduler", "\n".join(lines))
        if scheduler.gaps:
            raise NotRun(f"no difference was found, but not all was compared: {scheduler.gaps[0]}")
        return "agrees with the scheduler"

    def _template(self, name: str) -> Iterator[Step]:
        rendered, scripts = job(self._profile, name), self._scripts
        ends = bool(TEMPLATES[name].example.command)
        endless = "it serves until it is stopped"

        def judge() -> str:
            self._save(rendered, {})
            return scripts.judge(rendered.filename, self._shell())

        def execute() -> str:
            if not ends:
                raise NotRun(endless)
            if TEMPLATES[name].needs_containers and not any(self._shell().cwd.glob(_IMAGES)):
                raise NotRun("it would have to fetch an image of many GB")
            self._save(rendered, rendered.files)
            return scripts.execute(rendered.filename, self._shell(), reuse=True).how

        yield Step(f"template {name}, request", scripts.judging_plan(rendered.filename), judge)
        plan = scripts.execution_plan(rendered.script, rendered.filename)
        yield Step(f"template {name}, body", plan if ends else f"nothing: {endless}", execute)
