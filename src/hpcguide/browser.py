"""`new`, `check` and `why` as a page calls them, through docs/assets/python-worker.js.

Each takes what the reader gave, and returns plain data for the page to show as text.
"""

import functools
import io
import pickle
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from hpcguide.clusters import Profile
from hpcguide.errors import HpcguideError, InputError
from hpcguide.jobs.check import Request, check_script, fix_script
from hpcguide.jobs.check.source import decode, plain
from hpcguide.jobs.check.spelling import printable

if TYPE_CHECKING:
    from hpcguide.failures.matching import Matcher

Answer = dict[str, Any]
_WIDTH = 200
# A script inside the command that writes it, as a block's Copy gives it.
_AS_COPIED = re.compile(rb"cat > \S+ <<'(?P<end>\w+)'\n(?P<file>.*\n)(?P=end)\s*", re.DOTALL)
# What a link could use to run something in the reader's account.
_RUNS = {"command": "Runs", "shell": "Bash runs", "resume-with": "To resume, adds", "env": "Python"}


class Tools:
    """Each imports only its own code, since a browser compiles all that is imported."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    @classmethod
    def load(cls, profile: Any) -> "Tools":
        """From the pickle that the site's build wrote, so that a lab's own profile works too."""
        return cls(pickle.loads(profile.to_bytes()))

    def answer(self, tool: str, given: Any) -> Answer:
        """`given` is JavaScript's: an object for `new`, and otherwise an ArrayBuffer."""
        if tool == "new":
            return self.new(given.to_py())
        return {"check": self.check, "why": self.why}[tool](given.to_bytes())

    def new(self, fields: Mapping[str, str]) -> Answer:
        from hpcguide.pages.form import handover_for, meant_for_bash
        from hpcguide.pages.saving import around_text

        try:
            handover = handover_for(self._profile, fields)
        except HpcguideError as error:
            return {"refusals": [[option, _shown(text)] for option, text in error.reasons]}
        job = handover.job
        # The form has no shell before it, so it has its own note on what a shell would have read.
        notes = [n for n in (job.warning, *job.notes) if n and "--shell 'LINE'" not in n]
        archive = [handover.archive_name, handover.archive()] if handover.has_archive else None
        if mark := meant_for_bash(fields.get("command", "")):
            notes.append(
                f"The {mark} in your command is passed to the program as plain text. "
                "If it is meant for the shell, tick “Let bash read it”."
            )
        before, after = around_text(job.filename, job.script)
        return {
            "filename": job.filename,
            "script": [before, job.script, after],
            "commands": {name: getattr(handover, name) for name in ("submit", "send", "unpack")},
            "files": dict(job.files),
            "optional": handover.files_are_optional,
            "archive": archive,
            "notes": list(map(_shown, notes)),
            "chosen": _chosen(job.request),
            "runs": [[_RUNS[name], _shown(fields[name])] for name in _RUNS if fields.get(name)],
        }

    def check(self, script: bytes) -> Answer:
        script = copied["file"] if (copied := _AS_COPIED.fullmatch(script)) else script
        try:
            report, mended = check_script(script, self._profile), fix_script(script)
        except InputError as error:
            return {"unreadable": str(error)}
        lines = plain(decode(script)).split("\n")
        findings = [
            vars(finding)
            | {"text": printable("".join(lines[finding.line - 1 : finding.line]), _WIDTH)}
            for finding in report.findings
        ]
        return {"findings": findings, "mended": None if mended == script else mended}

    def why(self, log: bytes) -> Answer:
        from hpcguide.failures.advice import Advice
        from hpcguide.failures.catalogue import plain_text
        from hpcguide.failures.diagnosis import SHOWN_CAUSES, Diagnosis

        found = Diagnosis()
        try:
            found.read(io.BytesIO(log), "the log", self._matcher)
        except InputError as error:
            return {"unreadable": str(error)}
        found.conclude()
        found.word_for(Advice(self._profile), self._matcher)
        causes = [
            {
                "id": seen.failure.id,
                "title": seen.failure.title,
                "detail": plain_text(seen.failure.cause.partition("\n")[2]),
                "fix": plain_text(seen.failure.fix),
                "line": _shown(seen.line),
                "number": seen.number,
            }
            for seen in found.causes[:SHOWN_CAUSES]
        ]
        return {"causes": causes, "notes": list(map(_shown, found.notes))}

    @functools.cached_property
    def _matcher(self) -> "Matcher":
        from hpcguide.failures.matching import matcher_for

        return matcher_for(self._profile)

    def prepare_new(self) -> Iterator[None]:
        """Compile the other templates ahead, in short steps, so that choosing one shows at once."""
        from hpcguide.jobs import sources

        for path in sorted(sources.FOLDER.rglob("*.j2")):
            name = path.relative_to(sources.FOLDER).as_posix()
            if name.startswith("parts/") or name.startswith("pbs/") == bool(self._profile.pbs):
                sources.template(name)
                yield


def _chosen(request: Request) -> dict[str, str]:
    """What the script asks for, which an empty field shows faintly."""
    cpus = (request.cpus_per_task or 0) * (request.tasks_per_node or 1)
    mebibytes, minutes = request.memory_per_node_mib or 0, request.time_minutes or 0
    values = {
        "nodes": request.nodes,
        "gpus": request.gpus_per_node or request.gpus,
        "cpus": cpus,
        "mem": mebibytes and (f"{mebibytes}M" if mebibytes % 1024 else f"{mebibytes // 1024}G"),
        "time": minutes and f"{minutes // 60:02}:{minutes % 60:02}:00",
        "partition": request.partition,
        "qos": request.qos,
        "array": request.array,
        "output": request.output,
        "name": request.job_name,
    }
    return {name: str(value or "") for name, value in values.items()}


def _shown(text: str) -> str:
    return printable(text, limit=len(text))
