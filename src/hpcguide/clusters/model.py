"""What a profile holds. Each class is a table of the TOML file, and each field one of its keys.

The type of a field is its validation: see `structure.py`. `Prose` marks text that only pages
show, which therefore stays out of the evidence hash.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from hpcguide.clusters.structure import Form
from hpcguide.clusters.units import Mebibytes, Minutes, SourceDate

FORMAT = 1
PROSE = "prose"

Grade = Literal["official", "reported", "unconfirmed"]
Prose = Annotated[str, PROSE]
Url = Annotated[str, Form(r"https://[^\s<>\"]+", "an https:// address"), PROSE]
# These forms reach configuration files and shell scripts unquoted, so they admit no syntax.
Name = Annotated[str, Form(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*", "letters, digits and _ . + -")]
Variable = Annotated[str, Form(r"[A-Za-z_][A-Za-z0-9_]*", "the name of a shell variable")]
Module = Annotated[str, Form(r"\w[\w.+-]*(/\w[\w.+-]*)*", 'a module, as "python/3.11.5"')]
Hosts = Annotated[str, Form(r"[A-Za-z][\w.,\[\]-]*", 'a Slurm host list, as "kn[001-168]"')]
Version = Annotated[str, Form(r"[0-9]{1,4}(\.[0-9]{1,4})*", 'a version, as "12.6"')]
Capability = Annotated[str, Form(r"[0-9]{1,2}\.[0-9]", 'a compute capability, as "8.9"')]
Architecture = Annotated[
    str,
    Form(r"[0-9]{1,2}\.[0-9]|gfx[0-9a-f]+", 'a compute capability, as "8.9", or AMD\'s "gfx942"'),
]
Format = Annotated[str, Form(r"[\w%.,:|() -]+", 'a format for squeue, as "%.15i %.8u"')]
File = Annotated[str, Form(r"(/[\w+-][\w.+-]*)+", "an absolute path")]
_PATH = r"(/([\w+-]|\{(user|initial|account)\})([\w.+-]|\{(user|initial|account)\})*)+"
_PATH_HINT = "which may hold {user}, {initial} and {account}"
Folder = Annotated[str, Form(_PATH, f"an absolute path, {_PATH_HINT}")]
InHome = Annotated[str, Form(f"~{_PATH}", f"a path that starts with ~/, {_PATH_HINT}")]


@dataclass(frozen=True, kw_only=True)
class Source:
    """A document that facts come from. `date` is its last change, as exactly as is known."""

    title: Prose
    date: SourceDate
    url: Url | None = None


@dataclass(frozen=True, kw_only=True)
class Fact:
    """A group of values that share a grade and sources."""

    grade: Grade
    sources: Annotated[tuple[Name, ...], PROSE]
    note: Prose = ""
    # Keys of this table, or "name", that no source gives. The lab needs a value all the same.
    assumed: Annotated[tuple[Name, ...], PROSE] = ()

    def assumes(self, key: str) -> bool:
        return key in self.assumed

    def knows(self, key: str) -> bool:
        """Whether the checker may refuse a job for this key's value, and a page state it."""
        return self.enforced and not self.assumes(key)

    @property
    def enforced(self) -> bool:
        """Whether the lab and the checker refuse what breaks this. The unknown passes."""
        return self.grade != "unconfirmed"


@dataclass(frozen=True, kw_only=True)
class Access(Fact):
    docs_url: Url
    portal_url: Url | None = None
    keys_url: Url | None = None
    mfa_url: Url | None = None
    web_url: Url | None = None
    vpn: Prose = ""
    support: Annotated[tuple[str, ...], PROSE] = ()


@dataclass(frozen=True, kw_only=True)
class Login(Fact):
    host: Name
    port: int = 22
    nodes: Hosts = "login[1-2]"
    second_factor: str | None = None
    # Where a public key goes: to the site, or into authorized_keys after a password login.
    keys: Literal["portal", "password"] = "portal"
    # Set when single login nodes answer from outside, as NODE.node_domain.
    node_domain: Name | None = None
    # A tunnel to a compute node must log in to that node, with ssh -J.
    tunnels_jump: bool = False
    # Compute nodes accept only the keys in ~/.ssh/authorized_keys, not those given to the site.
    authorized_keys_for_nodes: bool = False


@dataclass(frozen=True, kw_only=True)
class Account(Fact):
    """Sites whose jobs name no account leave this table out."""

    example: Name
    prefixes: tuple[Name, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Driver(Fact):
    """NVIDIA's driver, of the whole cluster or of one group of nodes."""

    version: Version


@dataclass(frozen=True, kw_only=True)
class NodeGroup(Fact):
    """Identical nodes. `gpus` counts each GPU type on one node."""

    hosts: Hosts
    cpus: int
    memory: Mebibytes
    gpus: dict[Name, int] = field(default_factory=dict)
    features: tuple[Name, ...] = ()
    driver: Driver | None = None
    local_disk: Prose = ""
    interconnect: Prose = ""


@dataclass(frozen=True, kw_only=True)
class Gpu(Fact):
    """A GPU type, and the share of a node's `cpus` and `memory` that goes with one."""

    model: Prose
    cpus: int
    memory: Mebibytes
    mig: bool = False
    # Other names that a request may use. One that several types share asks for any of them.
    aliases: tuple[Name, ...] = ()
    # The site's requests name no type, because the partition decides it.
    untyped: bool = False
    # The site asks, without enforcing it, that jobs take all of a node's GPUs.
    whole_nodes: bool = False
    architecture: Architecture | None = None

    @property
    def is_amd(self) -> bool:
        return (self.architecture or "").startswith("gfx")


@dataclass(frozen=True, kw_only=True)
class Partition(Fact):
    """`node_count` is for a partition that holds only some of its groups' nodes."""

    nodes: tuple[Name, ...]
    max_time: Minutes
    default_time: Minutes | None = None
    node_count: int | None = None
    # The most that one job may have.
    max_nodes: int | None = None
    default: bool = False
    # The QoS whose limits bind every job here, and those of which a job must name one.
    limits: Name | None = None
    allowed_qos: tuple[Name, ...] = ()
    # Jobs in a partition of higher priority kill, with no warning, and requeue lower ones.
    priority: int = 1
    # Where the site moves a job that asks for no GPU, before it applies any limit.
    cpu_twin: Name | None = None
    # With PBS, the GPUs of the jobs that this queue takes. Slurm's limits are a QoS.
    min_gpus: int | None = None
    max_gpus: int | None = None
    # With PBS, it takes only jobs that ask for more time than this.
    longer_than: Minutes | None = None
    # The site's routing and our templates leave it out, so a batch job gets it only by naming it.
    by_name_only: bool = False


@dataclass(frozen=True, kw_only=True)
class Qos(Fact):
    """Limits on one job. A job that names no QoS gets the `default` one."""

    max_time: Minutes | None = None
    max_cpus: int | None = None
    max_memory: Mebibytes | None = None
    max_gpus: int | None = None
    min_gpus: int | None = None
    default: bool = False
    # sbatch accepts a job that breaks a limit, and the job then never starts.
    pends: bool = False
    # The caps on CPUs, memory and GPUs count all of a user's running jobs together.
    per_user: bool = False


@dataclass(frozen=True, kw_only=True)
class Rule(Fact):
    """A submit rule. `message` is the site's exact error, where it is known."""

    message: str | None = None


@dataclass(frozen=True, kw_only=True)
class Rules:
    no_submit_from_home: Rule | None = None
    time_required: Rule | None = None
    gpu_type_required: Rule | None = None
    # A job may hold one MIG slice at most, over all its nodes.
    one_mig_slice: Rule | None = None
    # The site chooses the partition from a job's time and GPUs, so scripts name none.
    routes_jobs: Rule | None = None


@dataclass(frozen=True, kw_only=True)
class NameList(Fact):
    """Whether the profile has all of the site's names of one kind."""

    complete: bool
    # Names that pass, though no table describes them. For nodes, the part before the number.
    also: tuple[Name, ...] = ()
    # Names that old scripts still use, and where each was.
    retired: dict[Name, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Lists:
    """A list with no table here is complete."""

    partitions: NameList | None = None
    qos: NameList | None = None
    nodes: NameList | None = None
    features: NameList | None = None
    gpus: NameList | None = None
    resources: NameList | None = None


@dataclass(frozen=True, kw_only=True)
class Slurm(Fact):
    version: Annotated[str, Form(r"[0-9]{2}\.[0-9]{2}", 'a release, as "24.11"')] | None = None
    salloc_opens_on_node: bool = True
    default_memory_per_cpu: Mebibytes | None = None
    # Plugins that add options to sbatch and srun.
    plugins: tuple[Literal["pyxis"], ...] = ()
    # The site's SQUEUE_FORMAT.
    queue_format: Format | None = None


@dataclass(frozen=True, kw_only=True)
class QueueRoute(Fact):
    """A PBS queue that takes jobs, and hands each to the first of `partitions` that admits it."""

    partitions: tuple[Name, ...]
    server: Name | None = None


@dataclass(frozen=True, kw_only=True)
class Pbs(Fact):
    """Examples, and jobs that name no queue, take the first of `routes`."""

    server: Name
    routes: dict[Name, QueueRoute]
    project_required: bool = False
    # A chunk gets its GPUs' share of CPUs and memory, whatever it asks for.
    fixed_gpu_share: bool = False
    # CUDA_VISIBLE_DEVICES holds UUIDs, not numbers.
    gpu_uuids: bool = False
    # A node admits ssh only with PBS_JOBID set on the login node.
    ssh_needs_job_id: bool = False


@dataclass(frozen=True, kw_only=True)
class Storage(Fact):
    """A shared file system. Every profile has one named `home`."""

    path: Folder
    purpose: Prose
    variable: Variable | None = None
    link: InHome | None = None
    quota: Prose = ""
    backup: Prose = ""
    purge: Prose = ""
    # Whom to ask, where a new account lacks this folder.
    request_from: Prose = ""

    @property
    def is_purged(self) -> bool:
        return self.purge not in ("", "Never")


@dataclass(frozen=True, kw_only=True)
class LocalScratch(Fact):
    """A folder on each node's own disk that lasts as long as the job."""

    variable: Variable


@dataclass(frozen=True, kw_only=True)
class WheelhouseTorch(Fact):
    """The site's own build of PyTorch."""

    version: Version
    cuda: Version
    architectures: tuple[Capability, ...]


@dataclass(frozen=True, kw_only=True)
class ModuleInit(Fact):
    """The file that defines `module`, where a job script may start without that command."""

    path: File


@dataclass(frozen=True, kw_only=True)
class Software(Fact):
    """`base` is the meta-module that makes the others visible; `python` gives Python."""

    base: Module | None = None
    python: Module | None = None
    cuda: Module | None = None
    other_modules: tuple[Module, ...] = ()
    # Packages come from the site's own wheels: virtualenv --no-download, pip --no-index.
    wheelhouse: bool = False
    torch: WheelhouseTorch | None = None
    module_init: ModuleInit | None = None
    # The site sets SSL_CERT_FILE and CURL_CA_BUNDLE to this file, which an image may lack.
    certificates: File | None = None
    # The site's own commands, for which the lab has stand-ins.
    commands: tuple[Name, ...] = ()

    @property
    def python_modules(self) -> tuple[str, ...]:
        """What to `module load`, in order, to get Python."""
        return tuple(module for module in (self.base, self.python) if module)


@dataclass(frozen=True, kw_only=True)
class Containers(Fact):
    """How jobs run a container image. With enroot, Slurm must have the pyxis plugin."""

    runtime: Literal["apptainer", "singularity", "enroot"]
    module: Module | None = None
    # enroot's ENROOT_CONFIG_PATH, where the site has moved it.
    settings: InHome | None = None


@dataclass(frozen=True, kw_only=True)
class Network(Fact):
    """Node names resolve to `ethernet`; `fabric` is the fast interface between nodes."""

    ethernet: Name = "eth0"
    fabric: Name | None = None


@dataclass(frozen=True, kw_only=True)
class Internet(Fact):
    on_compute_nodes: bool


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """Our own choices for examples, not facts about the site."""

    gpu: Name
    # The option that the site's own documents ask for GPUs with.
    gpu_option: Literal["gpus-per-node", "gres"] = "gpus-per-node"
    user: Annotated[str, Form(r"[a-z][a-z0-9_-]{0,31}", "a lower-case user name")] = "student"
    # The storage that examples work in, and submit jobs from.
    storage: Name = "scratch"
    # The compute nodes that the lab starts. Unset: two with the default GPU, and one with none.
    lab_nodes: Hosts | None = None
    # The guide has its reader install uv, so later pages may use it.
    uv: Annotated[bool, PROSE] = False


@dataclass(frozen=True, kw_only=True)
class Profile:
    """Everything that code and pages know of one cluster."""

    name: Annotated[str, Form(r"[a-z][a-z0-9-]{0,31}", "lower-case letters, digits and -")]
    title: Prose
    operator: Prose
    scheduler: Literal["slurm", "pbs"] = "slurm"
    # Retired clusters that this one replaced.
    replaces: Annotated[tuple[Name, ...], PROSE] = ()
    # GPU types that old scripts still name, and where each was.
    retired_gpus: Annotated[dict[Name, str], PROSE] = field(default_factory=dict)
    sources: Annotated[dict[Name, Source], PROSE]
    defaults: Defaults
    access: Annotated[Access, PROSE]
    login: Login
    account: Account | None = None
    nodes: dict[Name, NodeGroup]
    gpus: dict[Name, Gpu]
    driver: Driver | None = None
    partitions: dict[Name, Partition]
    qos: dict[Name, Qos] = field(default_factory=dict)
    rules: Rules = Rules()
    lists: Annotated[Lists, PROSE] = Lists()
    slurm: Slurm | None = None
    pbs: Pbs | None = None
    storage: dict[Name, Storage]
    local_scratch: LocalScratch | None = None
    software: Software
    containers: Containers | None = None
    network: Network | None = None
    internet: Internet | None = None

    def fill(self, path: str) -> str:
        """A path of this profile, as the example user sees it."""
        user = self.defaults.user
        account = self.account.example if self.account else "default"
        return path.format(user=user, initial=user[0], account=account)

    def gpu_types(self, name: str) -> tuple[str, ...]:
        """The GPU types that a request for `name`, a type or an alias, can be given."""
        return tuple(kind for kind, gpu in self.gpus.items() if name in (kind, *gpu.aliases))

    def driver_for(self, gpu_type: str) -> str | None:
        """The oldest driver that a node with this GPU is known to have."""
        groups = (group for group in self.nodes.values() if gpu_type in group.gpus)
        drivers = (group.driver or self.driver for group in groups)
        known = (driver.version for driver in drivers if driver and driver.enforced)
        return min(known, key=lambda version: [*map(int, version.split("."))], default=None)

    @property
    def usual_partitions(self) -> dict[str, Partition]:
        """Those that a job may get without naming one."""
        return {name: each for name, each in self.partitions.items() if not each.by_name_only}

    @property
    def default_partition(self) -> str | None:
        return next((name for name, each in self.partitions.items() if each.default), None)

    @property
    def default_qos(self) -> str | None:
        return next((name for name, each in self.qos.items() if each.default), None)

    @property
    def home(self) -> str:
        """The example user's home."""
        return self.fill(self.storage["home"].path)

    @property
    def shared_roots(self) -> list[str]:
        """The top folders of the shared file systems, such as /home and /scratch."""
        return sorted({f"/{self.fill(each.path).split('/')[1]}" for each in self.storage.values()})

    @property
    def workdir(self) -> str:
        """The example user's folder that jobs may be submitted from."""
        return self.fill(self.storage[self.defaults.storage].path)
