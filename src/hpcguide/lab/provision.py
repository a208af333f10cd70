"""Install what the tests need of this machine. `hpcguide lab` never calls this.

The arguments `engine` and `browser` name parts. With none, it is all that a lab needs.
"""

import os
import shutil
import subprocess
import sys

from hpcguide.errors import HpcguideError
from hpcguide.lab.build import BOOTSTRAP_PACKAGES, ensure_image, image_tag
from hpcguide.lab.engine import APT_PACKAGES, Engine, LabError, find_engine, say

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def provision_engine() -> Engine:
    """A container engine, and what it takes to build the image."""
    engine = _engine()
    if not engine.has_image(image_tag()) and _has_apt() and not shutil.which("mmdebstrap"):
        _apt_install("The base image may have to be made here", BOOTSTRAP_PACKAGES)
    return engine


def find_browser() -> str | None:
    found = filter(None, map(shutil.which, _BROWSERS))
    return os.environ.get("HPCGUIDE_CHROMIUM") or next(found, None)


def provision_browser() -> None:
    if find_browser():
        return
    if not _has_apt():
        raise LabError("There is no Chromium on PATH. Install it, or set HPCGUIDE_CHROMIUM to it.")
    _apt_install("The browser tests need Chromium", ("chromium",))


def _engine() -> Engine:
    try:
        return find_engine()
    except LabError:
        if not _has_apt():
            raise
    _apt_install("No container engine works here", APT_PACKAGES)
    return find_engine()


def _has_apt() -> bool:
    return shutil.which("apt-get") is not None


def _apt_install(reason: str, packages: tuple[str, ...]) -> None:
    say(f"{reason}, so installing with apt: {' '.join(packages)}")
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"]
    try:
        # One unreachable third-party source fails the update, yet the install can still work.
        subprocess.run([*apt, "update"], timeout=600)
        install = [*apt, "install", "-y", "--no-install-recommends", *packages]
        subprocess.run(install, check=True, timeout=1800)
    except (OSError, subprocess.SubprocessError):
        command = f"sudo apt-get install {' '.join(packages)}"
        raise LabError(f"The install failed. Run it yourself: {command}") from None


if __name__ == "__main__":
    try:
        if "engine" in sys.argv:
            provision_engine()
        if "browser" in sys.argv:
            provision_browser()
        if not sys.argv[1:]:
            ensure_image(provision_engine())
    except HpcguideError as error:
        sys.exit(f"hpcguide: {error}")
