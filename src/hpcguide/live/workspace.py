"""The folder that stands in for the user's home and storage while blocks run."""

import contextlib
import fcntl
import getpass
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from hpcguide.clusters import Profile
from hpcguide.errors import HpcguideError, InputError
from hpcguide.live.shell import Surroundings, Transcript
from hpcguide.pages.requests import guides_environment
from hpcguide.pages.routes import Route

_MARKER = ".made-by-hpcguide"
# These would shape a script's jobs and steps like the user's own, or make its ranks misread.
_OF_THE_JOB = ("SLURM_", "SRUN_", "SBATCH_", "SALLOC_", "PMI_", "PMIX_", "OMPI_COMM_")
_KEPT = re.compile(
    r"SLURM_(CONF|CONF_SERVER|CLUSTER_NAME|JWT|JOB_ID|JOB_NODELIST|JOB_NUM_NODES|GPUS_ON_NODE)"
    r"|PBS_(?!O_)\w+|TMPDIR"
)


class Workspace:
    """Nothing is written until `opened`. The folder stays afterwards, for its transcript."""

    def __init__(
        self, guide: Route, account: str | None, parent: Path | None, env: Mapping[str, str]
    ) -> None:
        profile = guide.profile
        assert profile
        self._profile, self._account, self._env = profile, account, env
        self.root = _parent(profile, account, parent, env) / f"hpcguide-live-{profile.name}"
        self.transcript = Transcript(self.root, guide.uses)
        self.home = self.root / "home"
        self._local_scratch: dict[str, str] = {}

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            try:
                self.root.mkdir(mode=0o700, exist_ok=True)
                if any(self.root.iterdir()) and not (self.root / _MARKER).exists():
                    raise HpcguideError(
                        f"{self.root} holds files that no live run made. Move it, or give --folder."
                    )
                self._lock(stack.enter_context((self.root / _MARKER).open("w")).fileno())
                # The job's own folder on the node may hold the user's data.
                local = self._profile.local_scratch
                if local and (folder := self._env.get(local.variable)):
                    own = stack.enter_context(tempfile.TemporaryDirectory(dir=folder))
                    self._local_scratch = {local.variable: own}
            except OSError as error:
                raise InputError(f"{error}. Give --folder a shared folder of yours.") from None
            yield

    def _lock(self, descriptor: int) -> None:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HpcguideError(f"Another run is using {self.root}. Wait for its end.") from None
        except OSError:
            pass  # Some shared file systems have no locks.

    def reset(self, kept: frozenset[str] = frozenset()) -> None:
        """Remove what an earlier run left, except the paths that `contents` once listed."""
        for name in sorted(self.contents() - kept, reverse=True):
            path = self.root / name
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        self.transcript.notes.take()  # Those that --prepare left have been judged.
        for name in self._profile.storage:
            (self.root / name).mkdir(exist_ok=True)
        # As the links of a real home, such as ~/scratch, which sites and guides make.
        for name in self._profile.storage.keys() - {"home"}:
            if not (self.home / name).is_symlink():
                (self.home / name).symlink_to(self.root / name)

    def contents(self) -> frozenset[str]:
        """Deep enough for STORAGE/PROJECT/FILE, and not into environments. No link is followed."""
        found: list[Path] = []
        level = [self.root]
        for _ in range(3):
            folders = (path for path in level if path.is_dir() and not path.is_symlink())
            level = [path for folder in folders for path in folder.iterdir()]
            found += level
        return frozenset(str(path.relative_to(self.root)) for path in found) - {_MARKER}

    def surroundings(self) -> Surroundings:
        """A newcomer's: the site's variables and modules, and nothing that the user set up."""
        env = {}
        for name, value in self._env.items():
            if _KEPT.fullmatch(name):
                env[name] = value
            elif name.endswith("PATH") and not name.startswith("_"):  # Lmod's own start with _.
                env[name] = ":".join(part for part in value.split(":") if not self._is_own(part))
            elif not name.startswith(_OF_THE_JOB) and not self._is_own(value):
                env[name] = value
        for name, storage in self._profile.storage.items():
            if storage.variable:
                env[storage.variable] = str(self.root / name)
        env |= {"HOME": str(self.home)} | self._local_scratch
        if self._account:
            env["SBATCH_ACCOUNT"] = self._account
        return Surroundings(self.root / self._profile.defaults.storage, env)

    def personalised(self, text: str) -> str:
        """What a reader does: put their own folders and account where the example user's are."""
        profile = self._profile
        own = {profile.fill(s.path): str(self.root / name) for name, s in profile.storage.items()}
        if profile.account and self._account:
            own[profile.account.example] = self._account
        examples = "|".join(map(re.escape, sorted(own, key=len, reverse=True)))
        return re.sub(rf"(?<![\w/.-])(?:{examples})(?![\w-])", lambda found: own[found[0]], text)

    def _is_own(self, value: str) -> bool:
        """Whether this is a path that a program could change, such as a cache or an environment."""
        if not value.startswith("/"):
            return False
        path = Path(value)
        if os.getuid() == 0:  # Who can change anything.
            return any(path.is_relative_to(own) for own in (Path.home(), sys.prefix))
        nearest = next(each for each in (path, *path.parents) if os.access(each, os.F_OK))
        return os.access(nearest, os.W_OK)


def builds_image(profile: Profile) -> bool:
    """Whether the site's PyTorch is that of a container image, which its handbook builds."""
    return guides_environment(profile) == "container"


def _parent(
    profile: Profile, account: str | None, given: Path | None, env: Mapping[str, str]
) -> Path:
    parent = (given or _usual_parent(profile, account, env)).absolute()
    if not parent.is_dir():
        raise InputError(f"There is no folder {parent}. Give --folder one that all nodes share.")
    if not re.fullmatch(r"[\w/.+@-]+", str(parent)):
        raise InputError(
            f"The handbook's blocks do not quote paths, so they cannot work in {parent}. "
            "Give --folder a path of letters, digits and / . _ + @ -"
        )
    return parent


def _usual_parent(profile: Profile, account: str | None, env: Mapping[str, str]) -> Path:
    name, user = profile.defaults.storage, getpass.getuser()
    if name == "home" and builds_image(profile):
        # The handbook keeps its images on other storage, but here all storage is in one folder.
        others = (each.variable or "" for key, each in profile.storage.items() if key != "home")
        if folder := next(filter(None, map(env.get, others)), None):
            return Path(folder)
        raise InputError(
            f"On {profile.title} this builds container images of many GB, which would fill your "
            "home. Give --folder a folder of yours on your project's storage."
        )
    storage = profile.storage[name]
    usual = storage.path.format(user=user, initial=user[0], account=account)
    return Path(env.get(storage.variable or "") or usual)
