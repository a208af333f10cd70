"""Write a rendered job into a folder: all of its files or none, and none over another unasked."""

import os
from pathlib import Path

from hpcguide.errors import HpcguideError, InputError
from hpcguide.files import write_files
from hpcguide.jobs.render import Job
from hpcguide.jobs.sources import DDP, PYPROJECT, REQUIREMENTS


def save_job(job: Job, folder: Path, *, force: bool = False) -> dict[Path, bool]:
    """Every file's path, the script's first, and whether it now holds the job's text.

    A list of packages that is there already describes the user's project, and is always kept. So
    is their ddp.py, unless the example needs ours.
    """
    theirs = (REQUIREMENTS, PYPROJECT, *([DDP] if list(job.files) == [DDP] else []))
    texts = {job.filename: job.script, **job.files}
    wanted = {folder / name: text.encode() for name, text in texts.items()}
    try:
        changed = [path for path, data in wanted.items() if not _holds(path, data)]
        in_the_way = [path for path in changed if os.path.lexists(path)]
        kept = [path for path in in_the_way if path.name in theirs]
        _refuse_clashes([path for path in in_the_way if path not in kept], force=force)
        write_files({path: wanted[path] for path in changed if path not in kept})
    except OSError as error:
        raise InputError(
            f"Cannot write the job into {folder}: {error.strerror}. Give -d a folder of your own."
        ) from None
    return {path: path not in kept for path in wanted}


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def _refuse_clashes(paths: list[Path], *, force: bool) -> None:
    if folders := [path for path in paths if path.is_dir()]:
        raise HpcguideError(f"{folders[0]} is a folder. Move it, or choose another folder.")
    if paths and not force:
        raise HpcguideError(
            f"Nothing was written, since this would replace {', '.join(map(str, paths))}. "
            "Choose another folder, drop -d to print the script, or add --force to replace."
        )
