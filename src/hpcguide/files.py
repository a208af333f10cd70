"""Read a file of limited size, and write files whole or not at all."""

import contextlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path


def read_start(path: str | Path, limit: int) -> bytes:
    """A file's bytes, or standard input's for "-". One more than `limit` shows that it is over."""
    if path == "-":
        return sys.stdin.buffer.read(limit + 1)
    with Path(path).open("rb") as file:
        return file.read(limit + 1)


def write_files(files: Mapping[Path, bytes]) -> None:
    """Touch no file until all are on disk as drafts, so that a full quota leaves the old ones."""
    drafts = {path: path.with_name(f".hpcguide-{os.getpid()}-{n}") for n, path in enumerate(files)}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("xb") as file:  # Never through a link that is already there.
                if path.is_file():
                    _copy_permissions(path, draft)
                file.write(files[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            if path.is_file() and not path.is_symlink() and os.access(path, os.R_OK | os.W_OK):
                _rewrite(path, files[path])
            else:
                draft.replace(path)
    finally:
        for draft in filter(os.path.exists, drafts.values()):
            draft.unlink()


def _rewrite(path: Path, content: bytes) -> None:
    """A renamed draft would lose the file's hard links, its owner, and an ACL that we cannot see.

    If the machine dies here, the draft beside the file holds all of the new content.
    """
    old = path.read_bytes()
    try:
        _overwrite(path, content)
    except BaseException:  # Ctrl-C too.
        _overwrite(path, old)
        raise


def _overwrite(path: Path, content: bytes) -> None:
    with path.open("r+b") as file:
        file.write(content)
        file.truncate()
        os.fsync(file.fileno())


def _copy_permissions(old: Path, draft: Path) -> None:
    import shutil  # Deferred to keep start-up short.

    with contextlib.suppress(OSError, AttributeError):
        os.chown(draft, -1, old.stat().st_gid)
    shutil.copystat(old, draft)
