"""The user's jobs as PBS would describe them, from Slurm's queue and their records."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from .base import SITE, Refusal, Submission, seconds_of, slurm

_FIELDS = (
    *("ArrayJobID", "ArrayTaskID", "State", "Reason"),
    *("NodeList", "exit_code", "Comment", "TimeUsed", "Dependency"),
)
_STATES = {"PENDING": "Q", "CONFIGURING": "R", "RUNNING": "R", "SIGNALING": "R", "COMPLETING": "E"}
_HOLDS = ("JobHeldUser", "Dependency", "DependencyNeverSatisfied")
_ID = re.compile(r"(\d+)(?:\[(\d*)\])?(?:\.([\w.-]+))?(?:@[\w.-]+)?", re.ASCII)
# PBS's own statuses for a job that it ended.
_KILLED = {"CANCELLED": 256 + 15, "TIMEOUT": -29}


@dataclass
class QueuedJob:
    record: Submission
    number: str
    state: str
    index: str = ""
    hosts: str = ""
    exit_status: int | None = None
    seconds: int = 0
    depend: str | None = None
    subjobs: list["QueuedJob"] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.record.job_id(self.number, self.index)

    @property
    def server(self) -> str:
        return str(SITE["routes"][self.record.route]["server"])


def own_jobs() -> dict[str, QueuedJob]:
    """By number, those that have finished too."""
    columns = ",".join(f"{name}:|" for name in _FIELDS)
    rows = slurm("squeue", "--me", "--noheader", "--states=all", "--array", f"--Format={columns}")
    tasks: defaultdict[str, list[QueuedJob]] = defaultdict(list)
    records: dict[str, Submission] = {}
    for row in rows.splitlines():
        number, index, state, reason, hosts, code, token, used, depend, _ = row.split("|")
        if token not in records:
            records[token] = Submission.load(token)
        held = state == "PENDING" and reason in _HOLDS
        job = QueuedJob(
            records[token], number, "H" if held else _STATES.get(state, "F"), hosts=hosts
        )
        job.depend = depend.partition("(")[0] or None
        job.seconds = seconds_of(used)
        job.index = index if index.isdigit() else ""
        if job.state == "F" and hosts:
            job.exit_status = _KILLED.get(state, int(code.partition(":")[0]))
        tasks[number].append(job)
    return {number: _whole(tasks[number]) for number in sorted(tasks, key=int)}


def _whole(tasks: list[QueuedJob]) -> QueuedJob:
    first = tasks[0]
    if not first.record.array:
        return first
    states = {task.state for task in tasks}
    # B: the array has begun.
    state = first.state if len(states) == 1 and first.state in "QHF" else "B"
    array = QueuedJob(first.record, first.number, state)
    array.subjobs = sorted((task for task in tasks if task.index), key=lambda t: int(t.index))
    if state == "F":
        array.exit_status = int(any(task.exit_status != 0 for task in tasks))
        return array
    # X: the subjob has finished, and its array has not.
    for task in array.subjobs:
        task.state = "X" if task.state == "F" else task.state
    return array


def find(name: str, known: dict[str, QueuedJob]) -> QueuedJob:
    match = _ID.fullmatch(name)
    if not match:
        raise Refusal(f"illegally formed job identifier: {name}")
    number, index, server = match.groups()
    job = known.get(number)
    # An array's id needs its brackets, and no other job's may have them.
    if job and (index is None) == bool(job.record.array):
        job = None
    if job and index:
        job = next((subjob for subjob in job.subjobs if subjob.index == index), None)
    if not job or server not in (None, SITE["server"]):
        raise Refusal(f"Unknown Job Id {name if server else name + '.' + SITE['server']}", 153)
    return job
