"""Paths that lie on another built-in cluster's file systems, and on none of this one's."""

import re
from collections.abc import Iterator

from hpcguide.clusters import Profile, cluster_names
from hpcguide.clusters.loader import built_in
from hpcguide.clusters.model import Storage
from hpcguide.jobs.check.commands import Program
from hpcguide.jobs.check.report import Findings
from hpcguide.jobs.check.runs import CONTAINERS, Run
from hpcguide.jobs.check.spelling import quoted

# Not after a colon or a dash, as in host:/path, a mount's target or ${NAME:-/path}.
_PATH = re.compile(r"""(?<![^\s="'])/[\w-]+/[^\s"':,;)]*""")
_DIRECTIVE = re.compile(r"#(SBATCH|PBS)[^#]*")
_TESTS = {"[", "[[", "test"}
# Every machine has these, so they need no look at the other profiles, which takes time.
_EVERYWHERE = ("/bin/", "/dev/", "/etc/", "/opt/", "/proc/", "/sys/", "/tmp/", "/usr/", "/var/")


def check_paths(
    text: str, program: Program, runs: list[Run], cluster: Profile, findings: Findings
) -> None:
    # A container has folders of its own, under any name.
    contained = any(run.in_container or run.program in (*CONTAINERS, "enroot") for run in runs)
    tests = (call for call in program.calls if call.program in _TESTS)
    tested = " ".join(word for call in tests for word in call.words)
    seen = set()
    for line, words in sorted(_texts(text, program)):
        for path in _PATH.findall(words):
            folder = "/".join(path.split("/")[:3]) + "/"
            if folder in seen or folder.startswith(_EVERYWHERE):
                continue
            seen.add(folder)
            if (found := _owner(folder, cluster, contained)) and folder[:-1] not in tested:
                other, name = found
                own = cluster.storage.get(name) or cluster.storage[cluster.defaults.storage]
                findings.add(
                    "foreign-path",
                    line,
                    f"{quoted(path)} is a path as on {other.title}, and {cluster.name} is not "
                    "known to have it",
                    f"Use a folder of {cluster.name}'s, such as {_shown(own, cluster)}.",
                )


def _texts(text: str, program: Program) -> Iterator[tuple[int, str]]:
    """Directives, and what runs in any case. A branch may be there for the other cluster."""
    for number, line in enumerate(text.split("\n"), 1):
        if (directive := _DIRECTIVE.match(line)) and "--container" not in line:
            yield number, directive[0]
    yield from ((each.line, each.value) for each in program.assignments if each.certain)
    for call in program.calls:
        if call.command.certain and call.program not in (*_TESTS, "echo", "printf"):
            yield call.command.line, " ".join(call.words)


def _owner(folder: str, cluster: Profile, contained: bool) -> tuple[Profile, str] | None:
    """The cluster and the storage that a folder belongs to, if it is not this cluster's."""
    own = {_start(each) for each in cluster.storage.values()}
    for other in built_in():
        for name, storage in other.storage.items():
            start = _start(storage)
            if not folder.startswith(start) or start in own:
                continue
            if start.count("/") > 2:
                return other, name
            # Any machine may have a /scratch, so that counts only where we know the site well.
            known = cluster.name in cluster_names() and not contained
            if known and start[:-1] not in cluster.shared_roots and name != "home":
                return other, name
    return None


def _start(storage: Storage) -> str:
    """The first one or two folders of a path, which all users share."""
    return "/".join(storage.path.partition("/{")[0].split("/")[:3]) + "/"


def _shown(storage: Storage, cluster: Profile) -> str:
    return f"${storage.variable}" if storage.variable else cluster.fill(storage.path)
