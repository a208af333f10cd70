"""Job scripts, with no queue: the scheduler judges the request, and the body runs right here."""

import dataclasses
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hpcguide.clusters import Profile
from hpcguide.evidence.records import shape_in_words
from hpcguide.live.allocation import Allocation
from hpcguide.live.queueing import run_as_job
from hpcguide.live.schedulers import SCHEDULERS, Needs
from hpcguide.live.shell import Surroundings, run_once
from hpcguide.live.steps import Failed, NotRun
from hpcguide.live.workspace import Workspace
from hpcguide.pages.notes import hidden_failure
from hpcguide.pages.printed_errors import unshown_error

_JUDGE_SECONDS = 120
_NO_JUDGE = "a job here has no --test-only"
# A body may have to build its environment first, on a busy shared file system.
_BODY_SECONDS = 1200


@dataclass(frozen=True)
class Execution:
    job: str
    output: str
    how: str
    was_queued: bool = False


class Scripts:
    def __init__(
        self,
        profile: Profile,
        allocation: Allocation,
        workspace: Workspace,
        *,
        rehearsal: bool,
        may_submit: bool,
    ) -> None:
        self.allocation, self.rehearsal = allocation, rehearsal
        self.scheduler = SCHEDULERS[profile.scheduler](profile, allocation)
        self._workspace = workspace
        self._may_submit = may_submit and not profile.rules.no_submit_from_jobs
        self._passed: dict[tuple[str, Needs, tuple[str, ...]], Execution] = {}
        # Why nothing more may run on the nodes, once PyTorch has been found not to work there.
        self.obstacle: str | None = None

    def save(self, path: Path, text: str, *, append: bool = False) -> None:
        text = self._workspace.personalised(text)
        if path.exists() and (append or path.read_text(encoding="utf-8") != text):
            self._passed.clear()  # They may have used it.
        with path.open("a" if append else "w", encoding="utf-8") as file:
            file.write(text)

    def judging_plan(self, filename: str) -> str:
        return self.scheduler.test_only(filename) or f"nothing: {_NO_JUDGE}"

    def judge(self, filename: str, shell: Surroundings) -> str:
        if not (command := self.scheduler.test_only(filename)):
            raise NotRun(f"{_NO_JUDGE}, so only queueing a job would tell")
        try:
            answer = run_once(command, shell, self._workspace.transcript, _JUDGE_SECONDS)
        except Failed as failure:
            said = failure.output.strip().splitlines() or [str(failure)]
            raise Failed(f"refused: {said[0]}", failure.output) from None
        partition = re.search(r"in partition (\S+)", answer)
        return f"accepted for {partition[1]}" if partition else "accepted"

    def execution_plan(self, script: str, filename: str) -> str:
        misfit = self._misfit(self.scheduler.needs(script, filename))
        if misfit and self._may_submit:
            return f"QUEUE A JOB with sbatch {filename}, since {misfit}"
        return f"nothing: {misfit}" if misfit else f"bash {filename}, inside the allocation"

    def execute(
        self,
        filename: str,
        shell: Surroundings,
        *,
        on_everything: bool = False,
        arguments: Sequence[str] = (),
        reuse: bool = False,
    ) -> Execution:
        """With `reuse`, the same script is not run again on the same nodes and files."""
        if self.obstacle:
            raise NotRun(self.obstacle)
        script = (shell.cwd / filename).read_text(encoding="utf-8")
        needs = self.scheduler.needs(script, filename)
        if on_everything:
            whole = self.allocation
            needs = dataclasses.replace(needs, nodes=len(whole.nodes), gpus=whole.gpus)
        key = (script, needs, tuple(arguments))
        if reuse and key in self._passed:
            return dataclasses.replace(self._passed[key], how=f"{self._passed[key].how}, above")
        if not (misfit := self._misfit(needs)):
            execution = self._run_here(shlex.join(["bash", filename, *arguments]), needs, shell)
        elif self._may_submit:
            execution = self._queue(filename, needs, shell)
        else:
            raise NotRun(misfit)
        self._passed[key] = execution
        return execution

    def _misfit(self, needs: Needs) -> str | None:
        nodes = len(self.allocation.nodes)
        fits = needs.nodes <= nodes if self.scheduler.confines_steps else needs.nodes in (1, nodes)
        if not fits or needs.gpus > self.allocation.gpus:
            return f"it needs {shape_in_words(needs.nodes, needs.gpus)}"
        if needs.tasks > self.allocation.cpus:
            return f"it needs {needs.tasks} CPUs on each node"
        return None

    def _run_here(self, command: str, needs: Needs, shell: Surroundings) -> Execution:
        variables = self.scheduler.variables(needs, shell.cwd)
        if visible := shell.env.get("CUDA_VISIBLE_DEVICES"):
            variables["CUDA_VISIBLE_DEVICES"] = ",".join(visible.split(",")[: needs.gpus])
        start = self.start_of_job(shell).with_variables(variables)
        output = run_once(command, start, self._workspace.transcript, _BODY_SECONDS)
        log = shell.cwd / self.scheduler.log_name(needs, self.allocation.job)
        if log.resolve().is_relative_to(self._workspace.root.resolve()):
            log.write_text(output, encoding="utf-8")
        how = f"executed on {shape_in_words(needs.nodes, needs.gpus)}"
        return Execution(self.allocation.job, output, how)

    def start_of_job(self, shell: Surroundings) -> Surroundings:
        return self.scheduler.start_of_job(shell, self._workspace.surroundings())

    def _queue(self, filename: str, needs: Needs, shell: Surroundings) -> Execution:
        transcript = self._workspace.transcript
        job, state = run_as_job(filename, transcript.watched(shell))
        log = shell.cwd / self.scheduler.log_name(needs, job)
        output = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
        hidden = hidden_failure(transcript.notes.take(), transcript.uses) or unshown_error(output)
        if state != "COMPLETED" or hidden:
            raise Failed(f"job {job} {hidden or f'ended {state}'}", output)
        return Execution(job, output, f"executed as job {job}", was_queued=True)
