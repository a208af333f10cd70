"""evidence/_live/: the latest live run on each cluster, and on a machine with no scheduler."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from hpcguide.clusters import Profile
from hpcguide.clusters.facts import enforced_values
from hpcguide.evidence.proofs import LIVE_FOLDER
from hpcguide.evidence.sealed import EvidenceError, read_sealed, write_sealed
from hpcguide.jobs.check.spelling import counted
from hpcguide.pages.blocks import Block
from hpcguide.pages.hashing import digest
from hpcguide.pages.requests import granted_templates, job
from hpcguide.pages.routes import Route
from hpcguide.shipped import PACKAGE, SHIPPED

_NO_CLUSTER = "_machine"
PROBE = SHIPPED / "templates" / "describe_gpu.py"

Level = Literal["accepted", "executed"]
Status = Literal["passed", "failed", "not run"]


@dataclass(frozen=True, kw_only=True)
class Hardware:
    gpu: str
    driver: str
    torch: str
    cuda: str

    def __str__(self) -> str:
        return f"{self.gpu}, driver {self.driver}, PyTorch {self.torch}, CUDA {self.cuda}"


@dataclass(frozen=True, kw_only=True)
class LiveRecord:
    """It holds no output and no reasons, since those name users, accounts and folders."""

    cluster: str | None
    date: str
    scheduler: str | None
    hardware: Hardware
    nodes: int
    gpus_per_node: int
    # Under the hash that the lab's evidence gives each block, so an edit ends both badges.
    blocks: Mapping[str, Level]
    # How many of the handbook's live commands failed, or were not run.
    unproven_blocks: int
    checks: Mapping[str, Status]
    # A hash of what the other checks tried: see `subject_of`.
    subject: str

    def levels(self, route: Route) -> dict[Block, Level]:
        return {block: self.blocks[key] for block, key in route.keys.items() if key in self.blocks}


def shape_in_words(nodes: int, gpus: int) -> str:
    each = f"{counted(gpus, 'GPU')}{' each' if nodes > 1 else ''}" if gpus else "no GPU"
    return f"{counted(nodes, 'node')} with {each}"


def machine_programs() -> dict[str, str]:
    """All that runs on a machine with no scheduler."""
    snippets = SHIPPED / "snippets"
    paths = [PROBE, PACKAGE / "ddp.py", PROBE.with_name("train.py"), snippets / "finetune.py"]
    paths += sorted([*snippets.glob("train_*.py"), *PACKAGE.glob("live/machine/programs/*.*")])
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def subject_of(profile: Profile | None) -> str:
    """A hash of a cluster's rules and job templates, or of the programs that need no cluster."""
    tried: object = machine_programs()
    if profile:
        jobs = [asdict(job(profile, name)) for name in granted_templates(profile)]
        tried = [enforced_values(profile), jobs]
    return digest(tried)


def write_record(root: Path, record: LiveRecord) -> Path:
    write_sealed(path := _path(root, record.cluster), run=asdict(record))
    return path.relative_to(root)


def read_record(root: Path, cluster: str | None) -> LiveRecord | None:
    path, advice = _path(root, cluster), "Restore it from git, or delete it."
    if not (run := read_sealed(root, path, advice).get("run")):
        return None
    if run["cluster"] != cluster:
        raise EvidenceError(f"{path.relative_to(root)} was renamed. {advice}")
    return LiveRecord(**run | {"hardware": Hardware(**run["hardware"])})


def _path(root: Path, cluster: str | None) -> Path:
    return root / LIVE_FOLDER / f"{cluster or _NO_CLUSTER}.json"
