"""Saving a project's finished tasks as Label Studio's own JSON export."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from aldet.datasets.formats.label_studio import COPY, is_label
from aldet.datasets.parsing import read_json, reading
from aldet.datasets.raw import Notes
from aldet.label_studio.projects import find_project, which_project
from aldet.label_studio.server import Server
from aldet.label_studio.tasks import TASKS_FILE
from aldet.records.errors import AldetError
from aldet.records.files import FORMAT, back_up, replacing

DEFAULT_NAME = "label-studio.json"
STAMP = "aldet_format"  # in each task of a fetched file, which the next fetch may replace

Task = dict[str, Any]  # as the API gives it


@dataclass(frozen=True)
class Fetched:
    title: str
    path: Path
    finished: int
    notes: list[str]


def fetch(
    campaign: Path = Path(),
    out: Path | None = None,
    url: str | None = None,
    project: str | None = None,
) -> Fetched:
    """`campaign` holds the batches, or is one of them. `project` is a number or a title."""
    campaign, server, notes = campaign.expanduser().resolve(), Server(url), Notes()
    if not campaign.is_dir():
        raise AldetError(f"{campaign} is not a folder. Give the folder that holds the batches.")
    if (campaign / TASKS_FILE).is_file():
        campaign = campaign.parent
    out = (out or campaign / DEFAULT_NAME).expanduser().resolve()
    if out.suffix.lower() != ".json":
        raise AldetError(f"--out is {out.name}. Give a name that ends in .json.")
    earlier = _fetched_before(out)
    if not (found := find_project(server, campaign, project)):
        trouble = f"called {project!r}" if project else f"that was pushed from {campaign}"
        raise which_project(server, f"no project {trouble}")
    query = {"exportType": "JSON", "download_all_tasks": "true", "download_resources": "false"}
    tasks = server.call("GET", f"projects/{found['id']}/export", params=query)
    finished = []
    for task in sorted(tasks, key=lambda task: task["id"]):
        if labels := list(filter(is_label, task["annotations"])):
            finished.append(_saved(task, labels, campaign, out))
        else:
            notes.left_out[_why_unfinished(task)] += 1
    if not finished:
        raise AldetError(f"No task of {found['title']!r} has been submitted. Label some first.")
    if gone := set(map(_identity, earlier)) - set(map(_identity, finished)):
        kept = back_up(out).name
        notes.assumed[f"tasks fetched earlier are no longer labelled there. {kept} has them"] = len(
            gone
        )
    with replacing(out) as scratch:
        scratch.write_bytes(msgspec.json.encode(finished))
    return Fetched(found["title"], out, len(finished), notes.lines())


def _fetched_before(out: Path) -> list[Task]:
    if not out.exists():
        return []
    with reading(out):
        tasks = read_json(out, Any)
    ours = isinstance(tasks, list) and all(isinstance(t, dict) and STAMP in t for t in tasks)
    if not (tasks and ours):
        raise AldetError(f"{out} was not written by fetch, and is kept. Give another --out.")
    return list(tasks)


def _saved(task: Task, labels: list[dict[str, Any]], campaign: Path, out: Path) -> Task:
    """Without drafts and predictions, and with the way to its image from the saved file."""
    data = dict(task["data"])
    if COPY in data:
        data[COPY] = Path(os.path.relpath(campaign / data[COPY], out.parent)).as_posix()
    kept = {key: task.get(key) for key in ("id", "project", "created_at")}
    return {STAMP: FORMAT, **kept, "data": data, "annotations": labels}


def _why_unfinished(task: Task) -> str:
    if not task["annotations"]:
        return "tasks that have not been submitted yet"
    if all(each["was_cancelled"] for each in task["annotations"]):
        return "tasks that were skipped"
    return "tasks whose pre-labels were made annotations without being opened"


def _identity(task: Task) -> tuple[object, object]:
    return task.get("id"), task.get("created_at")
