"""Which project belongs to a campaign: a folder that holds batches."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aldet.label_studio.server import Server
from aldet.records.errors import AldetError, first_few
from aldet.records.files import load, save
from aldet.runtime.digests import digest

LINK_FILE = ".aldet-label-studio.json"
LONGEST_TITLE = 50  # Label Studio's limit

Project = dict[str, Any]  # as the API gives it


@dataclass(frozen=True)
class Link:
    """The project that was last pushed to. It is known again even if it has been renamed."""

    id: int
    created_at: str  # another server has other projects under the same ids
    offered: list[str]  # the classes pushed so far: one that the user removes is not put back

    def is_to(self, project: Project) -> bool:
        return (self.id, self.created_at) == (project["id"], project["created_at"])


def find_project(server: Server, campaign: Path, wanted: str | None) -> Project | None:
    """`wanted` is a project's number or title. By default, the campaign's own."""
    projects = _projects(server)
    if wanted is None:
        link, mark = _link(campaign), _description(campaign)
        found = [each for each in projects if link and link.is_to(each)]
        # A push that was stopped just after it made the project has left no link.
        found = found or [each for each in projects if each.get("description") == mark][-1:]
    else:
        found = [each for each in projects if str(each["id"]) == wanted]
        found = found or [each for each in projects if each["title"] == wanted.strip()]
        if len(found) > 1 or (wanted.isdecimal() and not found):
            raise which_project(server, f"{len(found)} projects that {wanted!r} could mean")
    return found[0] if found else None


def which_project(server: Server, trouble: str) -> AldetError:
    known = [f"{each['id']}: {each['title']!r}" for each in _projects(server)]
    remedy = f"Give a number as --project:{first_few(known, 20)}" if known else "Push a batch."
    return AldetError(f"{server.url} has {trouble}. {remedy}")


def make_project(server: Server, campaign: Path, title: str | None, config: str) -> Project:
    fields = {
        "title": title or f"aldet: {campaign.name}"[:LONGEST_TITLE],
        "description": _description(campaign),
        "label_config": config,
        "sampling": "Sequential sampling",  # tasks are shown in the order in which they were added
    }
    project: Project = server.call("POST", "projects/", json=fields)
    return project


def offered_classes(campaign: Path, project: Project) -> list[str]:
    link = _link(campaign)
    return link.offered if link and link.is_to(project) else []


def remember(campaign: Path, project: Project, offered: list[str]) -> None:
    save(campaign / LINK_FILE, Link(project["id"], project["created_at"], offered))


def _projects(server: Server) -> list[Project]:
    """The newest first."""
    projects = server.listing("projects/", "results", page_size=100)
    return sorted(projects, key=lambda each: -each["id"])


def _link(campaign: Path) -> Link | None:
    return load(campaign / LINK_FILE, Link) if (campaign / LINK_FILE).exists() else None


def _description(campaign: Path) -> str:
    return f"Batches from aldet, campaign {digest(os.fsencode(campaign))[:8]}"
