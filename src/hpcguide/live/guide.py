"""A handbook's live blocks, in order, as steps."""

import contextlib
import functools
import itertools
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hpcguide.evidence.records import Level
from hpcguide.live.scripts import Scripts
from hpcguide.live.shell import Shell, Surroundings
from hpcguide.live.steps import Failed, NotRun, Step
from hpcguide.live.workspace import Workspace
from hpcguide.pages.blocks import Block
from hpcguide.pages.matching import match_output
from hpcguide.pages.project import Project
from hpcguide.pages.routes import Route

# A real site's downloads and file systems are slower than the lab's.
_PATIENCE = 4
_NAME_WIDTH = 44


@dataclass(frozen=True, eq=False)
class _Joined(Route):
    routes: Sequence[Route] = ()

    @functools.cached_property
    def blocks(self) -> list[Block]:
        return [block for route in self.routes for block in route.blocks]

    @functools.cached_property
    def keys(self) -> dict[Block, str]:
        return {block: key for route in self.routes for block, key in route.keys.items()}


def live_route(project: Project, cluster: str) -> Route:
    """The first page, then those that build the environment, then the others with live commands."""
    first, *others = project.routes_of(cluster)
    live = [r for r in others if any(b.live and b.kind == "command" for b in r.blocks)]
    live.sort(key=lambda route: not any(b.live in ("prepare", "image") for b in route.blocks))
    return _Joined(first.page, first.profile, routes=[first, *live])


class Guide:
    """One shell is the reader's on the login node. Another lasts for each visit to a GPU's node."""

    def __init__(self, route: Route, workspace: Workspace, scripts: Scripts) -> None:
        self._route, self._workspace, self._scripts = route, workspace, scripts
        self.blocks = [block for block in route.blocks if block.live]
        self.commands = [block for block in self.blocks if block.kind == "command"]
        self.levels: dict[Block, Level] = {}
        self.login = Shell(workspace.surroundings(), workspace.transcript)
        self._compute: tuple[int, Shell] | None = None
        self._has_job = False
        self._refused: set[Block] = set()

    @property
    def set_up(self) -> list[Block]:
        """What --prepare runs: the blocks marked live=prepare, and those that lead up to them.

        The first job comes early. From there on, only the marked ones count.
        """
        marked = [block for block in self.blocks if block.live == "prepare"]
        early = itertools.takewhile(lambda b: b.on == "login" and not b.submits, self.blocks)
        wanted = {*early, *marked}
        end = self.blocks.index(marked[-1]) + 1 if marked else 0
        return [block for block in self.blocks[:end] if block in wanted]

    def close(self) -> None:
        with contextlib.closing(self.login):
            if self._compute:
                self._compute[1].close()

    def steps(self, block: Block) -> Iterator[Step]:
        if block.path:
            plan = f"{'add to' if block.append else 'save'} {block.path}"
            yield Step(plan, "", functools.partial(self._save, block), is_check=False)
        elif script := block.submits:
            judging = self._scripts.judging_plan(script)
            yield Step(f"guide: {script}, request", judging, lambda: self._judge(block, script))
            file = self._saver(block, script)
            plan = self._scripts.execution_plan(file.text, script) if file else f"bash {script}"
            yield Step(f"guide: {script}, body", plan, lambda: self._execute(block, script))
        else:
            plan = self._workspace.personalised(block.text).rstrip()
            yield Step(f"guide: {_in_short(block)}", plan, functools.partial(self._type, block))

    def passed(self, block: Block, *, only_judged: bool = False) -> None:
        """Give its level to a block that ran and printed what the page shows."""
        if block.kind == "command":
            self.levels[block] = "accepted" if only_judged else "executed"

    def _shell(self, block: Block) -> Shell:
        if block.on == "login":
            return self.login
        earlier = self._route.blocks[: self._route.blocks.index(block)]
        visit = sum(each.on == "login" and each.terminal == 1 for each in earlier)
        if self._compute and self._compute[0] != visit:
            self._compute[1].close()
            self._compute = None
        if not self._compute:
            start = self._scripts.start_of_job(self.login.surroundings)
            self._compute = visit, Shell(start, self._workspace.transcript)
        return self._compute[1]

    def _path(self, name: str, shell: Surroundings) -> Path:
        path = self._workspace.home / name[2:] if name.startswith("~/") else shell.cwd / name
        if not path.resolve().is_relative_to(self._workspace.root.resolve()):
            raise Failed(f"{path} is outside {self._workspace.root}")
        return path

    def _save(self, block: Block) -> str:
        assert block.path
        path = self._path(block.path, self._shell(block).surroundings)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._scripts.save(path, block.text, append=bool(block.append))
        return "saved"

    def _type(self, block: Block) -> str:
        if block.on == "compute" and self._scripts.obstacle:
            raise NotRun(self._scripts.obstacle)
        if block.after in ("job-start", "job-end") and not self._has_job:
            raise NotRun("it needs the job of a block that did not run")
        text, expected = self._workspace.personalised(block.text), self._route.output_of(block)
        shown = self._workspace.personalised(expected.source) if expected else ""
        shell = self._shell(block)
        try:
            printed = shell.run(text, _PATIENCE * block.timeout, fails=block.fails, shown=shown)
            if expected:
                _compare(shown, printed)
        except Failed as failure:
            raise Failed(f"{block.origin}: {failure}", failure.output) from None
        self.passed(block, only_judged="judged" in shell.kinds_noted and not block.fails)
        return f"{self.levels[block]}: {block.origin}"

    def _saver(self, block: Block, script: str) -> Block | None:
        """The last block before `block` that writes `script`, in this run or in --prepare."""
        earlier = reversed(self.blocks[: self.blocks.index(block)])
        return next((each for each in earlier if each.file == script), None)

    def _script(self, block: Block, script: str) -> tuple[Block, Surroundings]:
        shell = self._shell(block).surroundings
        if not (file := self._saver(block, script)):
            raise Failed(f"{block.origin}: no live block saves {script}. Mark the one that does")
        return file, shell

    def _judge(self, block: Block, script: str) -> str:
        try:
            file, shell = self._script(block, script)
            verdict = self._scripts.judge(script, shell)
        except Failed:
            self._refused.add(block)
            raise
        self.levels[block] = self.levels[file] = "accepted"
        return verdict

    def _execute(self, block: Block, script: str) -> str:
        self._has_job = False
        if block in self._refused:
            raise NotRun("its request failed")
        file, shell = self._script(block, script)
        try:
            execution = self._scripts.execute(script, shell)
        except Failed:
            self.levels.pop(file, None)  # "Accepted" would look like good news.
            raise
        self.levels[file] = "executed"
        if execution.was_queued:
            self.levels[block] = "executed"
        self._shell(block).run(f"job={shlex.quote(execution.job)}", block.timeout)
        self._has_job = True
        return execution.how


def _compare(shown: str, printed: str) -> None:
    """Other lines may come between: a site's notices, or a second GPU in nvidia-smi's list."""
    if match_output("...\n" + shown.replace("\n", "\n...\n"), printed) is None:
        raise Failed("it printed something else than the page shows", printed)


def _in_short(block: Block) -> str:
    line = block.text.strip().replace("\\\n", "").replace("\n", "; ")
    return textwrap.shorten(line, _NAME_WIDTH, placeholder=" ...", break_on_hyphens=False)
