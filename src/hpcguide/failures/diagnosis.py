"""Put a job's record, its logs and its samples of GPU use together."""

import contextlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

from hpcguide.errors import InputError
from hpcguide.failures.gpu_use import GpuUse, gpu_use
from hpcguide.failures.job import Job
from hpcguide.failures.logs import Log
from hpcguide.failures.matching import QUIET_LINES, Matcher, Sighting, rank_of

_LOG_FOLDER = re.compile(r"log|out|err|slurm|pbs", re.IGNORECASE)
_LOG_ENDING = r"(\.(out|err|log|txt|OU|ER)|\.[oe]\d+(\.\d+)?)$"
_MOST_LOGS = 4
# The likeliest, and those that are only named after it.
SHOWN_CAUSES = 4
# The clocks of a node and a file server differ, and an epilog may write a last line.
_LATE_SECONDS = 600


class Cause(NamedTuple):
    """`file` is None for what the scheduler said."""

    seen: Sighting
    file: str | None = None


@dataclass
class Diagnosis:
    job: Job | None = None
    causes: list[Cause] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)
    gpus: list[GpuUse] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def read(self, stream: IO[bytes], name: str, matcher: Matcher) -> None:
        log = Log(stream, matcher.failures)
        sightings = matcher.causes(log)
        if self.job and self.job.phase != "failed":
            sightings = self._not_survived(sightings, name, log.length)
        self.causes += [Cause(seen, name) for seen in sightings]
        self.logs.append(name)
        if log.skipped_from:
            self.notes.append(
                f"{name} is too varied to search whole, so from line {log.skipped_from} only its "
                "end was searched. Pipe another part to `hpcguide why -`."
            )

    def _not_survived(self, sightings: list[Sighting], name: str, length: int) -> list[Sighting]:
        """A job that has not failed was requeued after any stop, or went on after an error."""
        stops = [
            s for s in sightings if s.failure.is_time_limit or s.failure.rank == "interruption"
        ]
        rest = [
            s for s in sightings if not stops or (s not in stops and s.failure.rank != "symptom")
        ]
        if rest and length - max(seen.number for seen in rest) > QUIET_LINES:
            first = rest[0]
            self.notes.append(f"The job went on after line {first.number} of {name}: {first.line}")
            return []
        return rest


def diagnose(job: Job, matcher: Matcher) -> Diagnosis:
    found = Diagnosis(job, notes=list(job.notes))
    said = matcher.causes(enumerate(job.record))
    if job.phase != "waiting":  # A log would be that of an earlier attempt, or of another job.
        _read_logs(found, job, matcher)
        found.gpus = _gpu_use(job)
    # The log shows what came before a time limit. It cannot show what else ended the job.
    logged = {cause.seen.failure.id for cause in found.causes}
    causes = [*found.causes, *(Cause(seen) for seen in said if seen.failure.id not in logged)]
    ended_it = {seen.failure.id for seen in said if seen.failure.rank == "interruption"}
    causes.sort(key=lambda one: (one.seen.failure.id not in ended_it, rank_of(one.seen)))
    # After a crash, an idle GPU is no news.
    if all(cause.seen.failure.is_time_limit for cause in causes):
        causes[:0] = map(Cause, matcher.causes(enumerate(map(str, found.gpus))))
    ids = [cause.seen.failure.id for cause in causes]
    found.causes = [causes[ids.index(each)] for each in dict.fromkeys(ids)]
    return found


def _read_logs(found: Diagnosis, job: Job, matcher: Matcher) -> None:
    paths = [path for path in job.logs if os.path.isfile(path)] or _named_for(job)  # noqa: PTH113
    for path in paths:
        try:
            if _is_a_later_jobs(path, job):
                found.notes.append(f"{path} was written after this job, so it was not read.")
                continue
            with path.open("rb") as stream:
                found.read(stream, str(path), matcher)
        except (OSError, InputError) as error:
            found.notes.append(f"Cannot read {path}: {getattr(error, 'strerror', error)}")
    if paths:
        return
    if job.scheduler == "pbs" and job.phase == "running":
        found.notes.append("PBS delivers the log only when the job ends.")
    else:
        place = f" at {job.logs[0]}" if job.logs else f" in {job.folder}" if job.folder else ""
        found.notes.append(f"No log was found{place}. If it is elsewhere, name it instead.")


def _is_a_later_jobs(log: Path, job: Job) -> bool:
    """With a name such as train.log, each job writes over the last one's."""
    if job.ended is None or re.search(_id_pattern(job), str(log)):
        return False
    return log.stat().st_mtime > job.ended.timestamp() + _LATE_SECONDS


def _id_pattern(job: Job) -> str:
    """A task's 123_4 or 123[4] is written into names in many ways. 900_123 is another array's."""
    ids = (re.findall(r"\d+", each.partition(".")[0])[:2] for each in (job.id, job.own_id))
    return r"(?<!\d)(?<!\d\d_)(" + "|".join(r"\D0*".join(each) for each in ids) + r")(?!\d)"


def _named_for(job: Job) -> list[Path]:
    """Before 24.05, sacct does not know a job's log. Most have the job's id in their name."""
    here = _listed(job.folder) if job.folder else []
    inner = [path for folder in here if _LOG_FOLDER.search(folder.name) for path in _listed(folder)]
    inner += [path for log in job.logs for path in _listed(log)]  # PBS may be given a folder.
    named = (path for path in here + inner if re.search(_id_pattern(job), path.name))
    logs = {path for path in named if re.search(_LOG_ENDING, path.name) and path.is_file()}
    return sorted(logs)[:_MOST_LOGS]


def _listed(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _gpu_use(job: Job) -> list[GpuUse]:
    for folder in filter(None, (job.folder, *(log.parent for log in job.logs))):
        samples = folder / f"gpu-{job.own_id}.csv"
        with contextlib.suppress(OSError), samples.open(errors="replace") as lines:
            return gpu_use(lines)
    return []
