"""Give each route its surroundings: a fresh lab for a first page, and its home for the rest."""

from collections.abc import Collection

from hpcguide.evidence.proofs import Proof
from hpcguide.lab import Lab
from hpcguide.pages.blocks import Block
from hpcguide.pages.routes import Route
from hpcguide.verify.homes import restore_homes, save_homes
from hpcguide.verify.replay import Replay
from hpcguide.verify.stage import LabStage, LocalStage


class Runner:
    """Holds one lab and one replay at a time. `routes` are all those that it will be given."""

    def __init__(self, routes: Collection[Route], *, draft: bool = False) -> None:
        self.failed: set[Route] = set()
        self._draft = draft
        self._followed = {route.first for route in routes}
        self._lab: Lab | None = None
        self._replay: Replay | None = None

    @property
    def transcript(self) -> str:
        """Of the page that is under way."""
        return "\n".join(self._replay.transcript) if self._replay else ""

    def play(self, route: Route, block: Block) -> None:
        self._replay_of(route).play(block)

    def finish(self, route: Route) -> dict[Block, Proof]:
        """Play what is left of the route, and return what it has proven."""
        self.play(route, route.blocks[-1])
        found = self._replay_of(route).finish()
        self._end_replay()
        if self._lab and route in self._followed:
            save_homes(self._lab, route)
        return found

    def close(self) -> None:
        try:
            self._end_replay()
        finally:
            self._end_lab()

    def _replay_of(self, route: Route) -> Replay:
        if not self._replay or self._replay.route is not route:
            self._end_replay()
            stage = LabStage(self._lab_for(route), route.seed) if route.profile else None
            self._replay = Replay(route, stage or LocalStage())
        return self._replay

    def _lab_for(self, route: Route) -> Lab:
        assert route.profile
        lab, roots = self._lab, tuple(route.seed.top_folders if route.seed else ())
        fits = lab and (lab.layer, lab.topology.other_roots) == (route.layer, roots)
        if route.is_first or not (lab and lab.profile is route.profile and fits):
            self._end_lab()
            self._lab = Lab.start(route.profile, layer=route.layer, other_roots=roots)
        assert self._lab
        if route.is_first:  # Its reader's account is new.
            for storage in route.profile.storage.values():
                if storage.request_from:
                    self._lab.as_root(f"rmdir {route.profile.fill(storage.path)}")
        if (first := route.first) and first.blocks:
            is_restored = restore_homes(self._lab, first, any_version=self._draft)
            if not is_restored:
                self.finish(first)
                if route.layer or route.seed:  # It has run without those. Its home is kept now.
                    return self._lab_for(route)
        return self._lab

    def _end_replay(self) -> None:
        replay, self._replay = self._replay, None
        if replay:
            replay.close()

    def _end_lab(self) -> None:
        lab, self._lab = self._lab, None
        if lab:
            lab.close()
