"""The three kinds of run: on a login node, in an allocation, and on a machine with no scheduler."""

import contextlib
import datetime
import functools
import shlex
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from hpcguide.errors import HpcguideError
from hpcguide.evidence.records import PROBE, Hardware, LiveRecord, machine_programs, subject_of
from hpcguide.live.checks import Checks
from hpcguide.live.guide import Guide
from hpcguide.live.hardware import hardware_of
from hpcguide.live.preparation import load_preparation, save_preparation
from hpcguide.live.programs import (
    judge_training,
    read_facts,
    training_arguments,
)
from hpcguide.live.scripts import Scripts
from hpcguide.live.shell import Surroundings, Transcript, run_once
from hpcguide.live.steps import Failed, NotRun, Outcome, Step
from hpcguide.live.workspace import Workspace
from hpcguide.pages.blocks import Block
from hpcguide.pages.routes import Route

_PROGRAM_SECONDS = 600


class LiveRun(ABC):
    """`steps` touches nothing. They are taken inside `opened`, and `finish` follows them there."""

    @abstractmethod
    def steps(self) -> Iterator[Step]: ...

    @abstractmethod
    def opened(self) -> contextlib.AbstractContextManager[None]: ...

    @abstractmethod
    def finish(self, outcomes: Sequence[Outcome]) -> LiveRecord | None:
        """The evidence, if PyTorch computed on a real GPU."""


class _GuideRun(LiveRun):
    def __init__(self, route: Route, workspace: Workspace, scripts: Scripts) -> None:
        self._route, self._workspace, self._scripts = route, workspace, scripts
        self._guide = Guide(route, workspace, scripts)
        if not self._guide.commands:
            raise HpcguideError(
                f"docs/{route.page.name} has no command that is marked `live`, and a run of no "
                "block proves nothing. Mark some: see docs/maintaining/write-a-block.md."
            )
        self._keys = [route.keys[block] for block in self._guide.set_up]

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        with self._workspace.opened(), contextlib.closing(self._guide):
            self._start()
            yield

    def _start(self) -> None:
        self._workspace.reset()
        self._guide.login.surroundings = self._workspace.surroundings()


class LoginRun(_GuideRun):
    """`--prepare`: the blocks that build the environment, where there is internet."""

    def steps(self) -> Iterator[Step]:
        for block in self._guide.set_up:
            yield from self._guide.steps(block)

    def finish(self, outcomes: Sequence[Outcome]) -> None:
        by_key = dict(zip(self._keys, outcomes, strict=True))
        save_preparation(self._workspace, by_key, self._guide.login.surroundings)


class AllocationRun(_GuideRun):
    def __init__(self, route: Route, workspace: Workspace, scripts: Scripts) -> None:
        super().__init__(route, workspace, scripts)
        assert route.profile
        self._profile = route.profile
        self._checks = Checks(route.profile, scripts, lambda: self._guide.login.surroundings)
        self.preparation = load_preparation(workspace, self._keys)

    def _start(self) -> None:
        if not self.preparation:
            return super()._start()
        self._workspace.reset(kept=frozenset(self.preparation.contents))
        self._guide.login.surroundings = self.preparation.applied_to(self._workspace.surroundings())
        return None

    def steps(self) -> Iterator[Step]:
        set_up = self._guide.set_up
        for block in set_up:
            for step in self._guide.steps(block):
                yield self._as_prepared(block, step)
        rest = [block for block in self._guide.blocks if block not in set_up]
        # The GPU check comes once the environment is built, before the first block that needs it.
        needing = (n for n, block in enumerate(rest) if block.on != "login" or block.submits)
        images = (n for n, block in enumerate(rest, 1) if block.live == "image")
        ready = max(images, default=next(needing, len(rest)))
        for block in rest[:ready]:
            yield from self._guide.steps(block)
        yield self._checks.gpu()
        for block in rest[ready:]:
            yield from self._guide.steps(block)
        yield from self._checks.others()

    def _as_prepared(self, block: Block, step: Step) -> Step:
        if not self.preparation:
            return step
        outcome = self.preparation.outcomes[self._route.keys[block]]

        def recall() -> str:
            detail = f"{outcome.detail}, by --prepare"
            if outcome.status != "passed":
                raise (
                    Failed(detail, outcome.output) if outcome.status == "failed" else NotRun(detail)
                )
            self._guide.passed(block)
            return detail

        return Step(step.name, "nothing: --prepare has done it", recall, step.is_check)

    def finish(self, outcomes: Sequence[Outcome]) -> LiveRecord | None:
        if not self._guide.levels:
            raise HpcguideError("No block of the handbook ran, so nothing is proven of it.")
        if self._scripts.rehearsal or not self._checks.hardware:
            return None
        allocation = self._scripts.allocation
        checks = {step.name for step in self._checks.others()}
        return LiveRecord(
            cluster=self._profile.name,
            date=_today(),
            scheduler=self._scripts.scheduler.version(),
            hardware=self._checks.hardware,
            nodes=len(allocation.nodes),
            gpus_per_node=allocation.gpus,
            blocks={self._route.keys[block]: level for block, level in self._guide.levels.items()},
            unproven_blocks=len(set(self._guide.commands) - set(self._guide.levels)),
            checks={each.name: each.status for each in outcomes if each.name in checks},
            subject=subject_of(self._profile),
        )


class MachineRun(LiveRun):
    """No block runs, only our own two programs, with the `python` that the user has on PATH."""

    def __init__(self, gpus: int, env: Mapping[str, str], *, rehearsal: bool) -> None:
        self._gpus, self._env, self._rehearsal = gpus, env, rehearsal
        self._hardware: Hardware | None = None

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        with tempfile.TemporaryDirectory(prefix="hpcguide-live-") as name:
            self._folder, self._transcript = Path(name), Transcript(Path(name), {})
            for filename, text in machine_programs().items():
                (self._folder / filename).write_text(text, encoding="utf-8")
            yield

    def steps(self) -> Iterator[Step]:
        probe = f"python3 {PROBE.name}"
        yield Step("GPU", probe, functools.partial(self._try_gpu, probe))
        launch = ["python3", "-m", "torch.distributed.run", "--standalone"]
        launch += [f"--nproc-per-node={self._gpus}", "train.py", *training_arguments(self._gpus)]
        yield Step("DDP training", shlex.join(launch), lambda: self._train(shlex.join(launch)))

    def _run(self, command: str) -> str:
        start = Surroundings(self._folder, self._env)
        return run_once(command, start, self._transcript, _PROGRAM_SECONDS)

    def _try_gpu(self, command: str) -> str:
        try:
            output = self._run(command)
        except Failed as failure:
            advice = "Activate an environment that has PyTorch first"
            raise Failed(f"{failure}. {advice}", failure.output) from None
        if self._rehearsal:
            raise NotRun(f"a rehearsal uses no GPU. PyTorch {read_facts(output)['torch']} loads")
        self._hardware = hardware_of(output)
        return str(self._hardware)

    def _train(self, command: str) -> str:
        if not (self._hardware or self._rehearsal):
            raise NotRun("the GPU check failed")
        return judge_training(self._run(command), self._gpus, on_gpus=not self._rehearsal)

    def finish(self, outcomes: Sequence[Outcome]) -> LiveRecord | None:
        if self._rehearsal or not self._hardware:
            return None
        return LiveRecord(
            cluster=None,
            date=_today(),
            scheduler=None,
            hardware=self._hardware,
            nodes=1,
            gpus_per_node=self._gpus,
            blocks={},
            unproven_blocks=0,
            checks={each.name: each.status for each in outcomes if each.name != "GPU"},
            subject=subject_of(None),
        )


def _today() -> str:
    return datetime.datetime.now(datetime.timezone.utc).date().isoformat()
