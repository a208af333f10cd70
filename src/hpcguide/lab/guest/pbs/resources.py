"""What -l asks for, the queue that takes it, and the chunks that each node gets."""

import re
from typing import Any, NamedTuple

from .base import SITE, Chunk, Refusal, Share, not_implemented, total

_IN_CHUNKS = ("ncpus", "mem", "ngpus", "mpiprocs", "ompthreads")
_JOB_WIDE = ("select", "place", "walltime")
_OTHERS_IN_CHUNKS = (
    "accelerator", "accelerator_group", "accelerator_memory", "accelerator_model", "aoe", "arch",
    "eoe", "hbmem", "host", "naccelerators", "vmem", "vnode", "vntype",
)  # fmt: skip
_NOT_IMPLEMENTED = (
    *_OTHERS_IN_CHUNKS, "cput", "file", "max_walltime", "min_walltime", "nice", "nodes", "pcput",
    "pmem", "pvmem", "site", "soft_walltime", "software",
)  # fmt: skip
_ARRANGEMENTS = ("free", "pack", "scatter", "vscatter")
_SHARING = ("excl", "exclhost", "shared")
_MOST_CHUNKS = 10_000


class Request(NamedTuple):
    select: str
    chunks: list[Chunk]
    place: list[str]
    seconds: int | None


def read_request(given: dict[str, str]) -> Request:
    # Outside select, PBS takes a resource's name in any case.
    resources = {name.lower(): value for name, value in given.items()}
    loose = [name for name in (*_IN_CHUNKS, *_OTHERS_IN_CHUNKS) if name in resources]
    if "select" in resources or "place" in resources:
        if "nodes" in resources:
            raise Refusal("Cannot be used with select or place: nodes", 6)
        if loose:
            message = '"-lresource=" cannot be used with "select" or "place", resource is'
            raise Refusal(f"{message}: {loose[0]}", 5)
    for name in given:
        _check_name(name.lower(), f"Unknown resource Resource_List.{name}")
    if "place" in resources and "select" not in resources:
        raise Refusal('Cannot have "place" without "select"', 7)
    for name in loose:
        _amount(name, resources[name], "Resource_List")
    select = resources.get("select", ":".join(["1", *(f"{n}={resources[n]}" for n in loose)]))
    chunks = [chunk for part in select.split("+") for chunk in _chunks(part)]
    if not chunks:
        raise _illegal("")
    walltime = resources.get("walltime")
    seconds = _seconds(walltime) if walltime else None
    place = resources.get("place", "free" if "select" in resources else "pack")
    return Request(select, chunks, _place(place), seconds)


def _check_name(name: str, unknown: str) -> None:
    if name in _NOT_IMPLEMENTED:
        raise not_implemented(f"the resource {name}")
    if name not in (*_IN_CHUNKS, *_JOB_WIDE):
        raise Refusal(unknown, 187)


def _illegal(what: str) -> Refusal:
    return Refusal(f"Illegal attribute or resource value {what}".rstrip(), 166)


def _chunks(text: str) -> list[Chunk]:
    parts = text.split(":")
    count = int(parts.pop(0)) if re.fullmatch("[0-9]{1,9}", parts[0]) else 1
    if not all(re.fullmatch("[A-Za-z][^=]*=.+", part) for part in parts):
        raise _illegal("Resource_List.select")
    asked: dict[str, int] = {}
    for name, _, value in (part.partition("=") for part in parts):
        if name != name.lower() and name.lower() in _IN_CHUNKS:
            raise not_implemented(f"{name} in a chunk, which PBS queues and does not start")
        _check_name(name, f"Unknown resource: {name}")
        if name in _JOB_WIDE:
            raise Refusal(f'Resource invalid in "select" specification: {name}', 4)
        if name in asked:
            message = "duplicated resource within a section of a select specification, resource is"
            raise Refusal(f"{message}: {name}", 12)
        asked[name] = _amount(name, value, "select")
    if count > _MOST_CHUNKS:
        raise not_implemented(f"more than {_MOST_CHUNKS} chunks")
    share = Share(asked.get("ncpus", 1), asked.get("mem", 0), asked.get("ngpus", 0))
    if share.ngpus and SITE["gpu_share"]:
        cpus, mebibytes = SITE["gpu_share"]
        share = Share(cpus * share.ngpus, mebibytes * share.ngpus, share.ngpus)
    return [Chunk(share, asked.get("mpiprocs", 1), asked.get("ompthreads", share.ncpus))] * count


def _amount(name: str, text: str, within: str) -> int:
    """A count, or for mem, mebibytes."""
    if name != "mem" and re.fullmatch("[0-9]{1,9}", text):
        return int(text)
    if name == "mem" and (match := re.fullmatch("([0-9]{1,18})([kmgtp]?)([bw]?)", text.lower())):
        size = int(match[1]) << 10 * " kmgtp".index(match[2] or " ")
        return -(-size * (8 if match[3] == "w" else 1) // 2**20)
    # qsub itself checks a chunk's built-in resources. The server checks ngpus, and names nothing.
    raise _illegal("" if (within, name) == ("select", "ngpus") else f"{within}.{name}")


def _seconds(text: str) -> int:
    if not re.fullmatch(r"([0-9]{1,15}:){0,2}([0-9]{1,15}(\.[0-9]*)?)?", text):
        raise _illegal("Resource_List.walltime")
    parts = reversed(text.split(":"))
    return int(sum(float(part or 0) * 60**power for power, part in enumerate(parts)) + 0.5)


def _place(text: str) -> list[str]:
    words = text.lower().split(":")
    if any(word.startswith("group=") for word in words):
        raise not_implemented("place=group")
    counts = [sum(word in kind for word in words) for kind in (_ARRANGEMENTS, _SHARING)]
    if max(counts) > 1 or sum(counts) < len(words):
        raise _illegal("Resource_List.place")
    return words


def route(destination: str, request: Request) -> tuple[str, str, list[list[Chunk]]]:
    """The routing queue, the queue that it hands the job to, and the chunks of each node."""
    name, _, server = destination.partition("@")
    if name in SITE["queues"] and name not in SITE["routes"]:
        raise Refusal("Access to queue is denied", 174)
    name = name or next(iter(SITE["routes"]))
    if name not in SITE["routes"] or server not in ("", SITE["routes"][name]["server"]):
        raise Refusal("Unknown queue", 170)
    queues = {queue: SITE["queues"][queue] for queue in SITE["routes"][name]["queues"]}
    admitting = [queue for queue, limits in queues.items() if _admits(limits, request)]
    if not admitting:
        raise Refusal("Job rejected by all possible destinations", 191)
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
