"""evidence/: each block's level under its hash, one file for each page and cluster."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpcguide.evidence.inputs import inputs_of
from hpcguide.evidence.sealed import EvidenceError, read_sealed, write_sealed
from hpcguide.pages.blocks import Block
from hpcguide.pages.routes import Route
from hpcguide.pages.sources import command
from hpcguide.shipped import SHIPPED

LEVELS = ("stale", "parsed", "stand-in", "ran", "output")
# The records of live runs. No cluster's name starts like this.
LIVE_FOLDER = "evidence/_live"
# A first page's file is guide.json, so a page named guide takes the name that this frees.
_FILE_NAMES = {"index": "guide", "guide": "index"}


@dataclass(frozen=True)
class Proof:
    level: str
    stand_ins: tuple[str, ...] = ()

    @classmethod
    def of_run(cls, stand_ins: Iterable[str]) -> "Proof":
        names = tuple(sorted(set(stand_ins)))
        return cls("stand-in" if names else "ran", names)

    def __str__(self) -> str:
        return f"{self.level}: {', '.join(self.stand_ins)}" if self.stand_ins else self.level


STALE = Proof("stale")


def weakest(proofs: Iterable[Proof]) -> Proof:
    """What can be claimed of a block that ran several times."""
    proofs = list(proofs)
    level = min((proof.level for proof in proofs), key=LEVELS.index)
    if level == "stand-in":
        return Proof.of_run(name for proof in proofs for name in proof.stand_ins)
    return Proof(level)


class Evidence:
    """A site's own. Where hpcguide's holds for the same blocks in the same lab, that counts too."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def path(self, route: Route) -> Path:
        page = route.page.address.removesuffix(".md")
        page = _FILE_NAMES.get(page, page) if route.profile else page
        return self._root / "evidence" / route.cluster / f"{page}.json"

    def proofs(self, route: Route) -> dict[Block, Proof]:
        return _proofs(route, self._entries(route))

    def is_current(self, route: Route) -> bool:
        return set(self._entries(route)) == set(route.keys.values())

    def compare(self, route: Route, found: Mapping[Block, Proof]) -> None:
        """Insist that the stored evidence says just what a run has found."""
        advice = f"Run `{self._command(route)}` and commit evidence/."
        for block, stored in self.proofs(route).items():
            if stored != found[block]:
                raise EvidenceError(
                    f"{block.origin}: {self._name(route)} has this block as `{stored}`, "
                    f"but the run found `{found[block]}`. {advice}"
                )
        if not self.is_current(route):
            raise EvidenceError(f"{self._name(route)} lists blocks that are gone. {advice}")

    def write(self, route: Route, found: Mapping[Block, Proof]) -> None:
        blocks = {key: _entry(found[block]) for block, key in route.keys.items()}
        write_sealed(self.path(route), inputs=inputs_of(route), blocks=blocks)

    def orphans(self, routes: Iterable[Route]) -> list[Path]:
        """Files that belong to none of these routes."""
        owned = {self.path(route) for route in routes}
        owned.update((self._root / LIVE_FOLDER).glob("*.json"))
        return sorted(set((self._root / "evidence").rglob("*.json")) - owned)

    def _name(self, route: Route) -> Path:
        return self.path(route).relative_to(self._root)

    def _command(self, route: Route) -> str:
        return f"{command(self._root, 'verify')} --all docs/{route.page.name}"

    def _entries(self, route: Route) -> dict[str, Any]:
        """Empty if the lab, the runner or a command that the page calls has changed since."""
        advice = f"Delete it, then run `{self._command(route)}`."
        inputs, keys = inputs_of(route), set(route.keys.values())
        roots = dict.fromkeys([self._root, SHIPPED])
        files = [read_sealed(root, root / self._name(route), advice) for root in roots]
        current = [stored["blocks"] for stored in files if stored.get("inputs") == inputs]
        return max(current, key=lambda each: (len(keys & {*each}), -len(each)), default={})


def _proofs(route: Route, entries: Mapping[str, Any]) -> dict[Block, Proof]:
    found = {block: entries.get(key) for block, key in route.keys.items()}
    return {
        block: Proof(entry["level"], tuple(entry.get("stand_ins", ()))) if entry else STALE
        for block, entry in found.items()
    }


def _entry(proof: Proof) -> dict[str, Any]:
    return {"level": proof.level} | ({"stand_ins": proof.stand_ins} if proof.stand_ins else {})
