"""A page, and the route that one cluster's reader takes through it."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from hpcguide.clusters import Profile
from hpcguide.clusters.facts import enforced_values
from hpcguide.pages.blocks import Block
from hpcguide.pages.expand import Line
from hpcguide.pages.hashing import digest, python_digest
from hpcguide.pages.offers import PICKER_PAGE, Offer, offers
from hpcguide.pages.programs import names_file, program_kind
from hpcguide.pages.tested import Use, uses_in

LOCAL = "local"


@dataclass(frozen=True, eq=False)
class Page:
    """`name` is the path below docs/. A page with no clusters runs in a temporary folder."""

    name: str
    clusters: tuple[Profile, ...]
    is_guide: bool
    lines: list[Line]
    blocks: list[Block]

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)


@dataclass(frozen=True, eq=False)
class Route:
    """One page as one cluster's reader goes through it, from the home that `guide` left.

    With `shares_with`, that route runs in its place, and only its requests are judged.
    """

    page: Page
    profile: Profile | None
    guide: "Route | None" = None
    shares_with: "Route | None" = None

    @property
    def cluster(self) -> str:
        return self.profile.name if self.profile else LOCAL

    @functools.cached_property
    def blocks(self) -> list[Block]:
        return [block for block in self.page.blocks if block.cluster in (None, self.cluster)]

    @functools.cached_property
    def files(self) -> list[Block]:
        """The files that this page and its guide save."""
        return [
            b for b in (self.guide.files if self.guide else []) + self.blocks if b.kind == "file"
        ]

    @functools.cached_property
    def keys(self) -> dict[Block, str]:
        """A hash for each block: of its text, the profile, and the blocks that it depends on."""
        key, keys = digest(enforced_values(self.profile)), {}
        for block in self.depends_on:
            is_python = program_kind(block) == "Python file"
            source = python_digest(block.text) if is_python else block.source
            key = digest([key, block.language, block.declared, source])
        for block in self.blocks:
            key = keys[block] = digest([key, block.language, block.declared, block.source])
        return keys

    @functools.cached_property
    def depends_on(self) -> list[Block]:
        """The guide's blocks, less the Python files that this page names not even indirectly."""
        if not self.guide:
            return []
        texts = [block.text for block in self.blocks if block.kind != "output"]
        unnamed = list(self.guide.files)
        while named := [file for file in unnamed if any(names_file(t, file) for t in texts)]:
            unnamed = [file for file in unnamed if file not in named]
            texts = [file.text for file in named]
        python = [file for file in unnamed if program_kind(file) == "Python file"]
        return [block for block in self.guide.blocks if block not in python]

    @functools.cached_property
    def shell_blocks(self) -> list[Block]:
        """The blocks that bash runs, the guide's scripts among them."""
        scripts = [file for file in self.files if program_kind(file) in ("script", "job script")]
        return scripts + [block for block in self.blocks if block.kind == "command"]

    @functools.cached_property
    def uses(self) -> dict[str, Use]:
        return uses_in(block.text for block in self.shell_blocks)

    def output_of(self, block: Block) -> Block | None:
        following = self.blocks[self.blocks.index(block) + 1 :][:1]
        return following[0] if following and following[0].kind == "output" else None


class PickerRoute(Route):
    """The picker's page has no blocks of its own. Each script that it may offer counts as one."""

    @functools.cached_property
    def offers(self) -> dict[Block, Offer]:
        assert self.profile
        return {self._block(offer): offer for offer in offers(self.profile)}

    @functools.cached_property
    def blocks(self) -> list[Block]:
        return list(self.offers)

    @property
    def companions(self) -> Iterator[Block]:
        """The Python files that the picker offers along with its scripts."""
        for block, offer in self.offers.items():
            for name, text in offer.job.files.items():
                if name.endswith(".py"):
                    yield replace(block, language="python", source=text, file=name)

    def _block(self, offer: Offer) -> Block:
        job, origin = offer.job, f"docs/{PICKER_PAGE} ({offer.name})"
        return Block("bash", job.script, origin, (), (0, 0), self.cluster, "login", job.filename)
