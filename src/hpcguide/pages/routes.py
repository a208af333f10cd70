"""A page, expanded for one cluster, and the route that its reader takes through it."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hpcguide.clusters import Profile
from hpcguide.clusters.facts import enforced_values
from hpcguide.lab.seed import Seed
from hpcguide.pages.blocks import Block
from hpcguide.pages.expand import Line
from hpcguide.pages.hashing import digest
from hpcguide.pages.programs import program_kind
from hpcguide.pages.tested import Use, uses_in

LOCAL = "local"
FIRST_PAGE = "index.md"


@dataclass(frozen=True, eq=False)
class Page:
    """`name` is its source's path below docs/, and `address` its path in the handbook."""

    name: str
    address: str
    front_matter: Mapping[str, Any]
    lines: list[Line]
    blocks: list[Block]

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)


@dataclass(frozen=True, eq=False)
class Route:
    """A page's run, from the home that `first` left. With no profile, in a temporary folder."""

    page: Page
    profile: Profile | None
    first: "Route | None" = None
    seed: Seed | None = None

    @property
    def cluster(self) -> str:
        return self.profile.name if self.profile else LOCAL

    @property
    def is_first(self) -> bool:
        return bool(self.profile) and self.page.address == FIRST_PAGE

    @property
    def layer(self) -> str | None:
        """What the page needs on top of the lab's image: a folder of lab/layers."""
        return self.page.front_matter.get("layer")

    @functools.cached_property
    def blocks(self) -> list[Block]:
        return self.page.blocks

    @functools.cached_property
    def blocks_so_far(self) -> list[Block]:
        return (self.first.blocks if self.first else []) + self.blocks

    @functools.cached_property
    def files(self) -> list[Block]:
        return [block for block in self.blocks_so_far if block.kind == "file"]

    @functools.cached_property
    def keys(self) -> dict[Block, str]:
        """A hash for each block: of its text, the profile, and all the blocks before it."""
        earlier = [*self.first.keys.values()] if self.first else []
        key, keys = earlier[-1] if earlier else digest(enforced_values(self.profile)), {}
        for block in self.blocks:
            key = keys[block] = digest([key, block.language, block.declared, block.source])
        return keys

    @functools.cached_property
    def shell_blocks(self) -> list[Block]:
        """The blocks that bash runs, the first page's scripts among them."""
        scripts = [file for file in self.files if program_kind(file) in ("script", "job script")]
        return scripts + [block for block in self.blocks if block.kind == "command"]

    @functools.cached_property
    def uses(self) -> dict[str, Use]:
        return uses_in(block.text for block in self.shell_blocks)

    def output_of(self, block: Block) -> Block | None:
        following = self.blocks[self.blocks.index(block) + 1 :][:1]
        return following[0] if following and following[0].kind == "output" else None
