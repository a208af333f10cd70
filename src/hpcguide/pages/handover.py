"""How a script from the job-scripts page gets to run: the commands, and the example's archive."""

import io
import posixpath
import re
import tarfile
import time

from hpcguide.clusters import Profile
from hpcguide.jobs.catalog import TEMPLATES
from hpcguide.jobs.render import Job
from hpcguide.jobs.sources import PYPROJECT, REQUIREMENTS
from hpcguide.pages.folders import first_folder, remote_first_folder
from hpcguide.pages.hashing import digest

_ONLY_SET_IN_A_JOB = re.compile(r"\$\{?(SLURM_|PBS_|TMPDIR)")
# Only a relative path at the command's start: a later one may follow a cd, or be an output.
_PROGRAM = re.compile(
    r"^(?:(?:python[\d.]*(?: -u)?|bash|sh) |(?=\./))([\w.][\w./-]*\.(?:py|sh))(?: |$)"
)


class Handover:
    """Each command first looks for what the job needs, which it would miss only after its wait."""

    def __init__(self, profile: Profile, template: str, job: Job, command: str) -> None:
        """`command` is the reader's own, or empty for the template's example."""
        self.job, self._profile = job, profile
        self._example = None if command else TEMPLATES[template].example
        self._programs = self._example.files if self._example else _PROGRAM.findall(command)
        self.files_are_optional = bool(command)
        self.has_archive = bool(self._example and self._example.files)
        # A browser renames a second download of one name, and the reader would send the first.
        mark = digest([job.script, dict(job.files), self._links()])[:6]
        self._folder = f"{job.filename.rpartition('.')[0]}-{mark}"
        self.archive_name = f"{self._folder}.tar"

    @property
    def submit(self) -> str:
        uses_uv = self.job.environment.kind == "uv"
        synced = [".venv/bin/activate"] if uses_uv and self._profile.is_offline else []
        return _chain(["uv --version"] * uses_uv + self._last_steps(*synced))

    @property
    def send(self) -> str:
        place = f"{self._profile.name}:{remote_first_folder(self._profile)}/"
        return f"scp ~/Downloads/{self.archive_name} {place}"

    @property
    def unpack(self) -> str:
        steps = [f"cd {first_folder(self._profile)}"]
        steps += [f"tar -xkf {self.archive_name} && cd {self._folder}"]
        if self.job.environment.kind == "uv":
            steps += ["uv sync" + " --managed-python" * self._profile.software.wheelhouse]
        return _chain(steps + self._last_steps())

    def archive(self) -> bytes:
        """In a folder of its own, so that unpacking it replaces none of the reader's files."""
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            for name, text in {self.job.filename: self.job.script, **self.job.files}.items():
                entry = self._entry(name)
                entry.size = len(text.encode())
                tar.addfile(entry, io.BytesIO(text.encode()))
            for name, target in self._links().items():
                entry = self._entry(name)
                entry.type, entry.linkname = tarfile.SYMTYPE, target
                tar.addfile(entry)
        return buffer.getvalue()

    def _entry(self, name: str) -> tarfile.TarInfo:
        entry = tarfile.TarInfo(f"{self._folder}/{name}")
        entry.mtime = int(time.time()) - 3600  # tar complains of a date in the cluster's future.
        return entry

    def _links(self) -> dict[str, str]:
        """The script looks for its environment beside itself, and that is in the folder above."""
        kind, word = self.job.environment.kind, self.job.environment.word
        is_path = kind in ("venv", "container") or (kind == "conda" and "/" in word)
        path = posixpath.normpath(word.removesuffix("/bin/activate"))
        if not (is_path and re.fullmatch(r"\.?\w[\w./-]*", path)):
            return {}
        return {path: "../" * (1 + path.count("/")) + path}

    def _last_steps(self, *also_needed: str) -> list[str]:
        needed = [*self._environments_files(), *also_needed, *self._programs]
        look = [f"ls -L {' '.join(needed)}"] if needed else []
        place = self.job.environment
        if place.kind == "conda" and not _ONLY_SET_IN_A_JOB.search(place.word):
            load = f"module load {' '.join(place.modules)} && " if place.modules else ""
            look.append(f'({load}source "$(conda info --base)/bin/activate" {place.word})')
        submit = f"{'qsub' if self._profile.pbs else 'sbatch'} {self.job.filename}"
        return [*look, *self._log_folder(), submit]

    def _log_folder(self) -> list[str]:
        """PBS, and Slurm before 23.02, do not make it, and the log is then lost."""
        folder = posixpath.dirname((self.job.request.output or "").partition("%")[0])
        return [f"mkdir -p {folder}"] if folder.strip("./") else []

    def _environments_files(self) -> list[str]:
        kind, word = self.job.environment.kind, self.job.environment.word
        if _ONLY_SET_IN_A_JOB.search(word) or "://" in word:
            return []
        if kind == "venv" and self._example and "jupyterlab" in self._example.packages:
            return [word.replace("/bin/activate", "/bin/jupyter-lab")]
        if kind == "auto":
            return [REQUIREMENTS] if REQUIREMENTS in self.job.files else []
        if kind == "container":
            fetches_it = "\norigin=" in self.job.script and not self._profile.is_offline
            return [] if fetches_it else [word]
        return {"venv": [word], "uv": [PYPROJECT]}.get(kind, [])


def _chain(commands: list[str]) -> str:
    return " &&\n  ".join(commands)
