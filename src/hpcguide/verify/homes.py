"""The files that a first page left, kept between runs, from which the other pages start."""

from hpcguide.evidence.inputs import inputs_of
from hpcguide.lab import Lab
from hpcguide.lab.engine import exclusive
from hpcguide.pages.hashing import digest
from hpcguide.pages.routes import Route

_SHELF = "/cache/homes"
_KEPT_PER_CLUSTER = 2
_COPY = "rsync --archive --hard-links --delete --relative --no-specials --quiet"
_COPY_SECONDS = 600


def save_homes(lab: Lab, first: Route) -> None:
    folder, shelf = _folder(first), f"{_SHELF}/{first.cluster}"
    roots = " ".join(_roots(lab))
    lab.as_root(f"/lab/bin/link-packages {roots}", timeout=_COPY_SECONDS)
    with exclusive(f"homes-{first.cluster}"):
        lab.as_root(
            f"mkdir -p {folder} && rm -f {folder}/complete"
            f" && {_COPY} {roots} {folder} && touch {folder}/complete {folder}"
            f" && ls -dt {shelf}/* | tail -n +{_KEPT_PER_CLUSTER + 1} | xargs -r rm -r",
            timeout=_COPY_SECONDS,
        )


def restore_homes(lab: Lab, first: Route, *, any_version: bool) -> bool:
    """Put the files back as this very text of the page left them. False if none were kept."""
    wanted = f"{_SHELF}/{first.cluster}/*" if any_version else _folder(first)
    with exclusive(f"homes-{first.cluster}"):
        kept = lab.as_root(f"ls -t {wanted}/complete 2> /dev/null | head -n 1").strip()
        if not kept:
            return False
        folder = kept.removesuffix("/complete")
        sources = " ".join(f"{folder}/.{root}" for root in _roots(lab))
        lab.as_root(f"touch {folder} && {_COPY} {sources} /", timeout=_COPY_SECONDS)
    return True


def _folder(first: Route) -> str:
    version = digest([first.keys[first.blocks[-1]], inputs_of(first)])
    return f"{_SHELF}/{first.cluster}/{version}"


def _roots(lab: Lab) -> list[str]:
    return [*lab.profile.shared_roots, "/laptop", "/lab/portal"]
