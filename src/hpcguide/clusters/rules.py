"""A profile's submit rules: what a site's own filter demands, beyond Slurm's settings."""

from dataclasses import dataclass

from hpcguide.clusters.forms import Fact, Name
from hpcguide.clusters.units import Minutes


@dataclass(frozen=True, kw_only=True)
class Rule(Fact):
    """`message` is the site's exact error, where it is known, with … for what varies."""

    message: str | None = None


@dataclass(frozen=True, kw_only=True)
class WholeNodes(Rule):
    # A job with one GPU in all is allowed too.
    or_one_gpu: bool = False


@dataclass(frozen=True, kw_only=True)
class MinTime(Rule):
    time: Minutes
    # Partitions that take shorter jobs.
    except_in: tuple[Name, ...] = ()


@dataclass(frozen=True, kw_only=True)
class MaxJobs(Rule):
    count: int


@dataclass(frozen=True, kw_only=True)
class GpuRequired(Rule):
    # The login address from which jobs with no GPU are submitted instead.
    elsewhere: Name | None = None


@dataclass(frozen=True, kw_only=True)
class Rules:
    no_submit_from_home: Rule | None = None
    no_submit_from_jobs: Rule | None = None
    # Neither for a new job, nor to join one.
    no_srun_on_login: Rule | None = None
    time_required: Rule | None = None
    min_time: MinTime | None = None
    # Of one user's jobs, running or pending. Each task of an array counts.
    max_jobs: MaxJobs | None = None
    gpu_required: GpuRequired | None = None
    gpu_type_required: Rule | None = None
    # A job with GPUs takes all those of each of its nodes.
    whole_nodes: WholeNodes | None = None
    # A job may hold one MIG slice at most, over all its nodes.
    one_mig_slice: Rule | None = None
    # --gres and --gpus are refused.
    gpus_per_node_only: Rule | None = None
    # A job gets its GPUs' share of memory, and may ask for none.
    fixed_memory: Rule | None = None
    # A job's log may not be on storage that is read-only in jobs.
    writable_log: Rule | None = None
    no_variable_in_log: Rule | None = None
    # sbatch adds --export=NONE, so a job starts from a fresh login.
    clean_environment: Rule | None = None
    # The site chooses the partition from a job's time and GPUs, so scripts name none.
    routes_jobs: Rule | None = None
