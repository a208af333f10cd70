"""seed/CLUSTER/ of a site: small stand-ins for the real cluster's files, such as datasets."""

import io
import re
import tarfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from hpcguide.clusters import Profile
from hpcguide.errors import InputError, choices_hint

_MOST_FILES, _MOST_MEGABYTES = 2000, 20
_OF_THE_SYSTEM = {"bin", "boot", "dev", "etc", "lib", "lib64", "opt", "proc", "root", "run", "sbin"}
_OF_THE_SYSTEM |= {"sys", "tmp", "usr", "var", "cache", "history", "lab", "laptop"}
# A top folder becomes a volume, whose name must be plain.
_TOP_FOLDER = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_ONLY_FOR_GIT = (".gitkeep", ".gitignore", ".DS_Store")


@dataclass(frozen=True)
class Seed:
    """`files` has each content by its path on the cluster, and None for a folder."""

    profile: Profile
    files: Mapping[str, bytes | None]

    @property
    def top_folders(self) -> list[str]:
        return sorted({PurePosixPath(path).parts[1] for path in self.files})

    def name_of(self, path: str) -> str | None:
        """The stand-in that a path is part of, such as /datasets/imagenet.

        None for the folders that the lab has anyway, such as /scratch.
        """
        if any(storage.is_relative_to(path) for storage in self._storages):
            return None
        above = [
            storage for storage in self._storages if PurePosixPath(path).is_relative_to(storage)
        ]
        depth = max((len(storage.parts) for storage in above), default=2)
        return str(PurePosixPath(*PurePosixPath(path).parts[: depth + 1]))

    def named_in(self, text: str) -> set[str]:
        """The stand-ins whose last name follows a slash there. `test -d` reads nothing."""
        names = filter(None, map(self.name_of, self.files))
        return {
            n for n in names if re.search(rf"/{re.escape(PurePosixPath(n).name)}(?![\w.-])", text)
        }

    def archive(self) -> bytes:
        """A tar stream, for the lab's /. What is in the user's storage is theirs to change."""
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            for path, data in self.files.items():
                entry = tarfile.TarInfo(path.removeprefix("/"))
                entry.type = tarfile.DIRTYPE if data is None else tarfile.REGTYPE
                entry.size = len(data or b"")
                entry.mode = 0o755 if data is None or data.startswith(b"#!") else 0o644
                if any(map(PurePosixPath(path).is_relative_to, self._storages)):
                    entry.uname, entry.gname = self.profile.defaults.user, "lab"
                if self.name_of(path):
                    tar.addfile(entry, io.BytesIO(data or b""))
        return buffer.getvalue()

    @property
    def _storages(self) -> list[PurePosixPath]:
        return [PurePosixPath(self.profile.fill(s.path)) for s in self.profile.storage.values()]


def read_seeds(
    root: Path, names: Collection[str], load: Callable[[str], Profile]
) -> dict[str, Seed]:
    """By cluster, for those that have one."""
    seeds = {}
    for folder in (each for each in sorted(root.glob("seed/*")) if each.name not in _ONLY_FOR_GIT):
        if folder.name not in names or not folder.is_dir():
            raise InputError(
                f"seed/{folder.name} is no cluster's folder. /datasets/imagenet goes in "
                f"seed/CLUSTER/datasets/imagenet. {choices_hint(folder.name, names)}"
            )
        seeds[folder.name] = Seed(load(folder.name), _files_in(folder))
    return seeds


def _files_in(folder: Path) -> dict[str, bytes | None]:
    files: dict[str, bytes | None] = {}
    size = 0
    for path in (path for path in folder.rglob("*") if path.name not in _ONLY_FOR_GIT):
        name = path.relative_to(folder)
        shown, top = f"seed/{folder.name}/{name}", name.parts[0]
        if top in _OF_THE_SYSTEM or not (_TOP_FOLDER.fullmatch(top) and (folder / top).is_dir()):
            raise InputError(
                f"{shown}: the lab cannot seed /{top}. "
                "Use a folder of shared storage, such as /datasets or /scratch."
            )
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            raise InputError(f"{shown} is a link or a device. Put a small copy in its place.")
        size += path.stat().st_size if path.is_file() else 0
        if len(files) >= _MOST_FILES or size > _MOST_MEGABYTES * 10**6:
            raise InputError(
                f"seed/{folder.name} may hold {_MOST_FILES:,} files and {_MOST_MEGABYTES} MB at "
                "most. Keep only a few samples of each dataset."
            )
        files[f"/{name.as_posix()}"] = path.read_bytes() if path.is_file() else None
    return dict(sorted(files.items()))
