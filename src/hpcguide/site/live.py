"""Live runs on a page: a second badge on each block that they proved, and a summary of each."""

from dataclasses import dataclass

from hpcguide.clusters import Profile
from hpcguide.evidence.records import Level, LiveRecord, read_record, shape_in_words, subject_of
from hpcguide.pages.blocks import Block
from hpcguide.pages.project import Project
from hpcguide.pages.routes import Route
from hpcguide.site.markup import render


@dataclass(frozen=True)
class LiveBadge:
    level: Level
    record: LiveRecord


@dataclass(frozen=True)
class _Summary:
    title: str | None
    record: LiveRecord
    shape: str
    levels: list[Level]
    checks_have_lapsed: bool


def live_badges(project: Project, route: Route) -> dict[Block, LiveBadge]:
    record = route.profile and _record(project, route.cluster)
    return (
        {block: LiveBadge(level, record) for block, level in record.levels(route).items()}
        if record
        else {}
    )


def live_runs(project: Project, own: Profile | None, badges_url: str) -> str:
    """A handbook shows its own cluster's run, and any other page all runs."""
    profiles = (own,) if own else (*project.clusters.values(), None)
    runs = [summary for profile in profiles if (summary := _summary(project, profile))]
    return render("live.html", runs=runs, own=own, badges_url=badges_url)


def _record(project: Project, cluster: str | None) -> LiveRecord | None:
    records = (read_record(folder, cluster) for folder in project.sources.folders)
    return next(filter(None, records), None)


def _summary(project: Project, profile: Profile | None) -> _Summary | None:
    if not (record := _record(project, profile.name if profile else None)):
        return None
    keys = {key for route in project.routes_of(record.cluster) for key in route.keys.values()}
    return _Summary(
        title=profile.title if profile else None,
        record=record,
        shape=shape_in_words(record.nodes, record.gpus_per_node),
        levels=[level for key, level in record.blocks.items() if key in keys],
        checks_have_lapsed=record.subject != subject_of(profile),
    )
