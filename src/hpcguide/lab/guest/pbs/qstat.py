"""qstat: show the user's jobs, or the queues. The lab measures no CPU time or memory."""

import getopt
import sys
from collections.abc import Iterable, Sequence

from .base import SITE, Refusal, clock, not_implemented, slurm, total, user
from .jobs import QueuedJob, find, own_jobs

_USUAL = {"Job id": 17, "Name": 16, "User": 17, "Time Use": 8, "S": 1, "Queue": 5}
_ALTERNATE = {"Job ID": 15, "Username": 8, "Queue": 8, "Jobname": 10, "SessID": 6, "NDS": 3}
_ALTERNATE |= {"TSK": 3, "Memory": 6, "Time": 5, "S": 1, "Time ": 5}
_QUEUES = {
    "Queue": 16,
    "Memory": 6,
    "CPU Time": 8,
    "Walltime": 8,
    "Node": 4,
    "Run": 5,
    "Que": 5,
}
_QUEUES |= {"Lm": 4, "State": 5}
# The columns in which a * cuts off a long value, and their widths under -w.
_WIDE = {"Job id": 30, "Job ID": 30, "Name": 15, "Jobname": 15, "Username": 15}
_FULL_WIDTH, _FOLDED_WIDTH = 79, 70


def main(argv: list[str]) -> int:
    pairs, names = getopt.gnu_getopt(argv, "aeinpqrstwxu:fGHJMQTB1EF:D:")
    options = {option[1]: value for option, value in pairs}
    if stray := [letter for letter in options if letter not in "afnqtuwx"]:
        raise not_implemented(f"-{stray[0]}")
    known = own_jobs()
    if "q" in options:
        _show_queues(names or [f"@{SITE['server']}"], list(known.values()))
        return 0
    jobs, status = [], 0
    for name in names or [f"@{SITE['server']}"]:
        try:
            jobs += _named(name, known, history="x" in options)
        except Refusal as refusal:
            print(f"qstat: {refusal}", file=sys.stderr)
            status = refusal.status
    if "t" in options:
        jobs = [each for job in jobs for each in (job, *job.subjobs)]
    if jobs and user() in options.get("u", user()).split(","):
        if "f" in options:
            _show_in_full(jobs, wide="w" in options)
        elif options.keys() & set("anu"):
            _show_alternate(jobs, hosts="n" in options, wide="w" in options)
        else:
            rows = (
                (job.id, job.record.name, user(), 0, job.state, job.record.queue) for job in jobs
            )
            _table(_widths(_USUAL, wide="w" in options), rows)
    return status


def _named(name: str, known: dict[str, QueuedJob], *, history: bool) -> list[QueuedJob]:
    if not name[:1].isdigit():
        queues = _queues_at(name, "queue destination")
        jobs = (job for job in known.values() if job.record.queue in queues)
        return [job for job in jobs if history or job.state != "F"]
    job = find(name, known)
    if job.state == "F" and not history:
        hint = "use -x or -H to obtain historical job information"
        raise Refusal(f"{job.id} Job has finished, {hint}", 35)
    return [job]


def _queues_at(destination: str, noun: str = "queue") -> list[str]:
    name, _, server = destination.partition("@")
    routes = SITE["routes"].items()
    found = [
        queue
        for entry, route in routes
        if route["server"] == (server or SITE["server"])
        for queue in dict.fromkeys([entry, *route["queues"]])
        if name in ("", queue)
    ]
    if not found:
        raise Refusal(f"Unknown {noun} {destination}", 170)
    return found


def _show_queues(destinations: list[str], jobs: list[QueuedJob]) -> None:
    rows = []
    for name in (queue for each in destinations for queue in _queues_at(each)):
        limits = SITE["queues"].get(name)
        walltime = clock(limits["seconds"]) if limits and limits["enforced"] else "--"
        states = [job.state for job in jobs if job.record.queue == name]
        counts = states.count("R"), states.count("Q")
        rows.append((name, "--", "--", walltime, "--", *counts, "--", "E R"))
    print(f"\nserver: {destinations[0].partition('@')[2] or SITE['server']}\n")
    _table(_QUEUES, rows)


def _show_alternate(jobs: list[QueuedJob], *, hosts: bool, wide: bool) -> None:
    widths = _widths(_ALTERNATE, wide=wide)
    indent = sum(width + 1 for width in list(widths.values())[: list(widths).index("Memory")])
    print(f"\n{jobs[0].server}:\n{'':{indent}}Req'd  Req'd   Elap")
    rows: list[Sequence[object]] = []
    for job in jobs:
        record = job.record
        chunks = [chunk for node in record.nodes for chunk in node]
        cpus, mebibytes, _ = total(chunks)
        asked = len(chunks), cpus, _size(mebibytes), clock(record.seconds)[:-3]
        rows.append((job.id, user(), record.queue, record.name, "--", *asked, job.state, "--"))
        rows += [f"   {_exec_host(job) or '--'}"] if hosts else []
    _table(widths, rows)


def _show_in_full(jobs: list[QueuedJob], *, wide: bool) -> None:
    for job in jobs:
        record = job.record
        chunks = [chunk for node in record.nodes for chunk in node]
        cpus, mebibytes, gpus = total(chunks)
        host = record.variables["PBS_O_HOST"]
        noted = (each for each in record.variables.items() if each[0].startswith("PBS_O_"))
        attributes = {
            "Job_Name": record.name,
            "Job_Owner": f"{user()}@{host}",
            "resources_used.walltime": clock(job.seconds) if job.hosts else None,
            "job_state": job.state,
            "queue": record.queue,
            "server": job.server,
            "depend": job.depend,
            "Error_Path": f"{host}:{record.log_path('e', job.number, job.index)}",
            "exec_host": _exec_host(job),
            "Hold_Types": ("s" if job.depend else "u") if job.state == "H" else "n",
            "Join_Path": record.join,
            "Output_Path": f"{host}:{record.log_path('o', job.number, job.index)}",
            "Resource_List.mem": _size(mebibytes) if mebibytes else None,
            "Resource_List.ncpus": cpus,
            "Resource_List.ngpus": gpus,
            "Resource_List.nodect": len(chunks),
            "Resource_List.place": record.place,
            "Resource_List.select": record.select,
            "Resource_List.walltime": clock(record.seconds),
            "Variable_List": ",".join(f"{name}={value}" for name, value in noted),
            "Exit_status": job.exit_status,
            "project": record.project,
        }
        lines = (f"    {name} = {value}" for name, value in attributes.items() if value is not None)
        print(f"Job Id: {job.id}", *(lines if wide else map(_folded, lines)), "", sep="\n")


def _folded(line: str) -> str:
    """PBS breaks a long value in the middle of a word, and goes on after a tab."""
    rest = (line[at : at + _FOLDED_WIDTH] for at in range(_FULL_WIDTH, len(line), _FOLDED_WIDTH))
    return "\n\t".join([line[:_FULL_WIDTH], *rest])


def _exec_host(job: QueuedJob) -> str | None:
    if not job.hosts:
        return None
    hosts = slurm("scontrol", "show", "hostnames", job.hosts).split()
    return "+".join(
        f"{host}/{index}*{chunk.share.ncpus}"
        for host, chunks in zip(hosts, job.record.nodes, strict=True)
        for index, chunk in enumerate(chunks)
    )


def _size(mebibytes: int) -> str:
    if not mebibytes:
        return "--"
    return f"{mebibytes}mb" if mebibytes % 1024 else f"{mebibytes // 1024}gb"


def _widths(columns: dict[str, int], *, wide: bool) -> dict[str, int]:
    return {name: _WIDE.get(name, width) if wide else width for name, width in columns.items()}


def _table(widths: dict[str, int], rows: Iterable[Sequence[object]]) -> None:
    """A row that is a string is printed as it is."""
    for row in (list(widths), ["-" * width for width in widths.values()], *rows):
        cells = map(_cell, map(str, row), widths, widths.values())
        print(row if isinstance(row, str) else " ".join(cells).rstrip())


def _cell(text: str, column: str, width: int) -> str:
    return f"{text[: width - 1]}*" if column in _WIDE and len(text) > width else text.ljust(width)
