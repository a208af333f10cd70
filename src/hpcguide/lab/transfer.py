"""Copy files into and out of a lab, as tar streams that the lab's user reads or writes.

A path that is named is followed if it is a link. Links inside a folder stay links.
"""

import contextlib
import os
import stat
import subprocess
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from hpcguide.errors import InputError
from hpcguide.lab.cluster import Lab
from hpcguide.lab.engine import LabError

_SCRIPT = Path(__file__).with_name("transfer.sh")


def put(lab: Lab, paths: Sequence[Path], folder: str) -> list[str]:
    """Copy into a folder of the lab, and return the copies' paths."""
    names = _names([os.path.abspath(path) for path in paths])  # noqa: PTH100 (It keeps links.)
    [folder] = _ask(lab, "folder", folder)
    unpack = ["tar", "-xpf", "-", "--keep-directory-symlink", "-C", folder]
    argv = lab.exec_argv(lab.topology.logins[0], unpack)
    with (
        contextlib.suppress(BrokenPipeError),  # tar has said why it stopped.
        subprocess.Popen(argv, stdin=subprocess.PIPE) as receiver,
        tarfile.open(fileobj=receiver.stdin, mode="w|") as tar,
    ):
        for path, name in zip(paths, names, strict=True):
            tar.add(path.resolve(), name)
    if receiver.wait():
        raise LabError(f"Not everything reached {folder} in the lab; the lines above say why.")
    return [str(PurePosixPath(folder, name)) for name in names]


def get(lab: Lab, paths: Sequence[str], folder: Path, *, force: bool = False) -> list[str]:
    """Copy into a folder of the host, and return the copies' paths."""
    found = _ask(lab, "find", *paths)
    targets = [folder / name for name in _names(found[::2])]
    if not force and (taken := [target for target in targets if os.path.lexists(target)]):
        raise InputError(
            f"{taken[0]} exists, so nothing was copied. "
            "Add --force to overwrite files of the same name, or choose a folder with --to."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for source, target in zip(map(PurePosixPath, found[1::2]), targets, strict=True):
        # In an empty folder, tar finds nothing to overwrite and no link that leads outside.
        with tempfile.TemporaryDirectory(prefix=".hpcguide-", dir=folder) as empty:
            _fetch(lab, source, empty)
            _move(Path(empty, source.name), target)
    return list(map(str, targets))


def _ask(lab: Lab, *arguments: str) -> list[str]:
    """No login shell, since whatever the user's .bashrc prints would be taken for a path."""
    argv = lab.exec_argv(lab.topology.logins[0], ["bash", "-s", "--", *arguments])
    result = subprocess.run(argv, input=_SCRIPT.read_bytes(), capture_output=True)
    if result.returncode:
        raise InputError(result.stderr.decode(errors="replace").strip())
    return os.fsdecode(result.stdout).split("\0")[:-1]


def _names(paths: Sequence[str]) -> list[str]:
    names = [PurePosixPath(path).name for path in paths]
    for path, name in zip(paths, names, strict=True):
        if not name:
            raise InputError(f"Cannot copy all of {path}. Name a folder in it.")
        if names.count(name) > 1:
            raise InputError(f"Two paths are named {name!r}. Copy each to a folder of its own.")
    return names


def _fetch(lab: Lab, source: PurePosixPath, folder: str) -> None:
    pack = ["tar", "-cf", "-", "--mode=ug-s", "-C", str(source.parent), f"./{source.name}"]
    argv = lab.exec_argv(lab.topology.logins[0], pack)
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as sender:
        unpack = ["tar", "-xpf", "-", "--no-same-owner", "-C", folder]
        receiver = subprocess.run(unpack, stdin=sender.stdout)
    # With 1, tar only warns that a file changed as it was read, as a running job's log does.
    if receiver.returncode or sender.returncode not in (0, 1):
        raise LabError(f"Cannot copy {source} from the lab; the lines above say why.")


def _move(source: Path, target: Path) -> None:
    """Merge folders and replace files. A link is replaced too, never written through."""
    mode = source.lstat().st_mode
    is_folder = stat.S_ISDIR(mode)
    if os.path.lexists(target) and stat.S_ISDIR(target.lstat().st_mode) != is_folder:
        raise InputError(
            f"{target} is a folder on one side, and a file or link on the other, so the copy "
            "stopped there. Move it away, or choose a folder with --to."
        )
    if not is_folder:
        source.replace(target)
        return
    target.mkdir(exist_ok=True)
    for folder in (source, target):  # Nothing moves into or out of a read-only folder.
        folder.chmod(stat.S_IMODE(mode) | stat.S_IRWXU)
    for child in sorted(source.iterdir()):
        _move(child, target / child.name)
    target.chmod(stat.S_IMODE(mode))
