"""What -l asks for, the queue that takes it, and the chunks that each node gets."""

import re
from typing import Any, NamedTuple

from .base import SITE, Chunk, Refusal, Share, not_implemented, total

_IN_CHUNKS = ("ncpus", "mem", "ngpus", "mpiprocs", "ompthreads")
_JOB_WIDE = ("select", "place", "walltime")
_NOT_IMPLEMENTED = ("arch", "cput", "file", "host", "nodes", "pcput", "pmem", "vmem", "vnode")
_ARRANGEMENTS = ("free", "pack", "scatter", "vscatter")
_SHARING = ("excl", "exclhost", "shared")
_MOST_CHUNKS = 10_000


class Request(NamedTuple):
    select: str
    chunks: list[Chunk]
    place: list[str]
    seconds: int | None


def read_request(resources: dict[str, str]) -> Request:
    for name in resources:
        _check_name(name)
    loose = [f"{name}={resources[name]}" for name in _IN_CHUNKS if name in resources]
    if loose and ("select" in resources or "place" in resources):
        message = '"-lresource=" cannot be used with "select" or "place", resource is'
        raise Refusal(f"{message}: {loose[0].partition('=')[0]}")
    if "place" in resources and "select" not in resources:
        raise Refusal('Cannot have "place" without "select"')
    select = resources.get("select", ":".join(["1", *loose]))
    chunks = [chunk for part in select.split("+") for chunk in _chunks(part)]
    walltime = resources.get("walltime")
    seconds = _seconds(walltime) if walltime else None
    return Request(select, chunks, _place(resources.get("place", "free")), seconds)


def _check_name(name: str) -> None:
    if name in _NOT_IMPLEMENTED:
        raise not_implemented(f"the resource {name}")
    if name not in (*_IN_CHUNKS, *_JOB_WIDE):
        raise Refusal(f"Unknown resource: {name}")


def _illegal(name: str) -> Refusal:
    return Refusal(f"Illegal attribute or resource value Resource_List.{name}")


def _chunks(text: str) -> list[Chunk]:
    parts = text.split(":")
    count = _count(parts.pop(0)) if parts[0][:1].isdigit() else 1
    asked: dict[str, int] = {}
    for part in parts:
        name, equals, value = part.partition("=")
        if not equals:
            raise _illegal("select")
        _check_name(name)
        if name in _JOB_WIDE:
            raise Refusal(f'Resource invalid in "select" specification: {name}')
        if name in asked:
            message = "duplicated resource within a section of a select specification, resource is"
            raise Refusal(f"{message}: {name}")
        asked[name] = _mebibytes(value) if name == "mem" else _count(value)
    if not 0 < count <= _MOST_CHUNKS:
        raise _illegal("select")
    share = Share(asked.get("ncpus", 1), asked.get("mem", 0), asked.get("ngpus", 0))
    if share.ngpus and SITE["gpu_share"]:
        cpus, mebibytes = SITE["gpu_share"]
        share = Share(cpus * share.ngpus, mebibytes * share.ngpus, share.ngpus)
    return [Chunk(share, asked.get("mpiprocs", 1), asked.get("ompthreads", share.ncpus))] * count


def _count(text: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text):
        raise _illegal("select")
    return int(text)


def _mebibytes(text: str) -> int:
    match = re.fullmatch("([0-9]{1,18})([kmgtp]?)([bw]?)", text.lower())
    if not match:
        raise _illegal("select")
    size = int(match[1]) << 10 * " kmgtp".index(match[2] or " ")
    return -(-size * (8 if match[3] == "w" else 1) // 2**20)


def _seconds(text: str) -> int:
    if not re.fullmatch(r"([0-9]{1,9}:){0,2}[0-9]{1,9}(\.[0-9]*)?", text):
        raise _illegal("walltime")
    parts = reversed(text.partition(".")[0].split(":"))
    return sum(int(part) * 60**power for power, part in enumerate(parts))


def _place(text: str) -> list[str]:
    words = text.lower().split(":")
    if any(word.startswith("group=") for word in words):
        raise not_implemented("place=group")
    counts = [sum(word in kind for word in words) for kind in (_ARRANGEMENTS, _SHARING)]
    if max(counts) > 1 or sum(counts) < len(words):
        raise _illegal("place")
    return words


def route(destination: str, request: Request) -> tuple[str, str, list[list[Chunk]]]:
    """The routing queue, the queue that it hands the job to, and the chunks of each node."""
    name, _, server = destination.partition("@")
    if name in SITE["queues"] and name not in SITE["routes"]:
        raise Refusal("Access to queue is denied")
    name = name or next(iter(SITE["routes"]))
    if name not in SITE["routes"] or server not in ("", SITE["routes"][name]["server"]):
        raise Refusal("Unknown queue")
    queues = {queue: SITE["queues"][queue] for queue in SITE["routes"][name]["queues"]}
    admitting = [queue for queue, limits in queues.items() if _admits(limits, request)]
    if not admitting:
        raise Refusal("Job rejected by all possible destinations")
    for queue in admitting:
        if nodes := _lay_out(request, [Share(*node) for node in queues[queue]["nodes"]]):
            return name, queue, nodes
    # PBS itself may queue such a job, and never start it.
    raise Refusal(f"Can Never Run: the nodes of {admitting[0]} cannot hold select={request.select}")


def _admits(queue: dict[str, Any], request: Request) -> bool:
    gpus = total(request.chunks).ngpus
    if gpus < queue["min_gpus"] or (gpus and not any(node[2] for node in queue["nodes"])):
        return False
    seconds = queue["seconds"] if request.seconds is None else request.seconds
    within = gpus <= (queue["max_gpus"] or gpus)
    within = within and queue["least_seconds"] <= seconds <= queue["seconds"]
    return bool(within or not queue["enforced"])


def _lay_out(request: Request, nodes: list[Share]) -> list[list[Chunk]]:
    """Unless told to scatter, fill each node first: PBS may, and a script must expect it."""
    apart = "scatter" in request.place or "vscatter" in request.place
    waiting, placed = request.chunks[::-1], []
    for node in nodes:
        taken: list[Chunk] = []
        while waiting and not (apart and taken) and _holds(node, [*taken, waiting[-1]]):
            taken.append(waiting.pop())
        if "pack" in request.place and waiting:
            waiting += reversed(taken)
        elif taken:
            placed.append(taken)
    return [] if waiting else placed


def _holds(node: Share, chunks: list[Chunk]) -> bool:
    return all(asked <= has for asked, has in zip(total(chunks), node, strict=True))
