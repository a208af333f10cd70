"""How many blocks have each badge, for the page that explains them."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from hpcguide.clusters import Profile
from hpcguide.evidence.proofs import Evidence, Proof, weakest
from hpcguide.pages.project import Project
from hpcguide.pages.routes import Route
from hpcguide.pages.tables import table

LEVELS = ("ran", "stand-in", "parsed", "stale")


def tally(evidence: Evidence, routes: Iterable[Route]) -> list[str]:
    """Each distinct command or file counts once, at the weakest level that it has anywhere."""
    proofs: defaultdict[str, list[Proof]] = defaultdict(list)
    for route in routes:
        for block, proof in evidence.proofs(route).items():
            if block.kind != "output":
                proofs[block.text].append(proof)
    counts = Counter(weakest(found).level for found in proofs.values())
    return [str(counts[level]) for level in LEVELS]


def tally_table(project: Project) -> str:
    """Markdown: a row for each handbook, and one for all the site's pages."""
    evidence, rows, everything = Evidence(project.root), [], project.routes_of(None)
    for name, profile in project.clusters.items():
        routes = project.routes_of(name)
        link = f"[{profile.title}](clusters/{name}/sources.md)"
        rows.append([link, *tally(evidence, routes), _scheduler(profile), _dates(profile)])
        everything += routes
    rows.append(["**The whole site**", *tally(evidence, everything), "", ""])
    return table("Handbook|Ran|Stand-in|Syntax only|Stale|Scheduler version|Sources from", rows)


def _scheduler(profile: Profile) -> str:
    version = profile.slurm and profile.slurm.version
    if version and profile.slurm and not profile.slurm.enforced:
        version += " (unconfirmed)"
    return f"{'PBS' if profile.pbs else 'Slurm'} {version or '(unknown)'}"


def _dates(profile: Profile) -> str:
    dates = sorted(source.date[:7] for source in profile.sources.values())
    known = [date for date in dates if date != "undated"]
    span = [" to ".join(dict.fromkeys([known[0], known[-1]]))] if known else []
    undated = [f"{len(dates) - len(known)} undated"] if known != dates else []
    return ", ".join(span + undated).replace("-", "\N{NON-BREAKING HYPHEN}")
