"""Adding a batch to a project. Each step first asks what is there, so a repeat adds the rest."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from aldet.datasets.formats.label_studio import COPY, DIGESTS
from aldet.datasets.locate import BATCH_FILE
from aldet.datasets.raw import Notes
from aldet.label_studio.interface import BoxTool, with_classes, with_tags
from aldet.label_studio.projects import (
    LINK_FILE,
    Project,
    find_project,
    make_project,
    offered_classes,
    remember,
)
from aldet.label_studio.server import Server
from aldet.label_studio.tasks import KEY, Config, Task, read_config, read_tasks, task_key
from aldet.runtime.locks import exclusive
from aldet.runtime.progress import track

MODEL_VERSION = "aldet"  # a project fills in the predictions of one model only
AT_ONCE = 200  # tasks


@dataclass(frozen=True)
class Pushed:
    title: str
    url: str  # of the project's page
    added: int
    notes: list[str]


def push(batch: Path, url: str | None = None, project: str | None = None) -> Pushed:
    """`project` is a number or a title. By default, batches in one folder share a project."""
    batch, notes = batch.expanduser().resolve(), Notes()
    campaign, server = batch.parent, Server(url)
    tasks, config = read_tasks(batch), read_config(batch)
    with exclusive(campaign / f"{LINK_FILE}.lock", f"Another command is pushing from {campaign}."):
        found = find_project(server, campaign, project)
        found = found or make_project(server, campaign, project, config.text)
        new = _lacking(server, found, tasks, corrections=not (batch / BATCH_FILE).is_file())
        notes.assumed["tasks were in the project already"] = len(tasks) - len(new)
        found = _extend(server, found, campaign, config, new, notes)
        tool, addresses = BoxTool.of(found), _upload(server, found, new)
        records = [_record(task, addresses[task.upload_name], tool, batch, notes) for task in new]
        for first in range(0, len(records), AT_ONCE):
            part = records[first : first + AT_ONCE]
            server.call("POST", f"projects/{found['id']}/import", json=part)
    filled_in = found["show_collab_predictions"] and (found["model_version"] or MODEL_VERSION)
    if filled_in != MODEL_VERSION:
        hidden = "tasks have pre-labels that the project's Settings > Annotation does not fill in"
        notes.assumed[hidden] = sum(bool(task.pre_labels) for task in new)
    page = f"{server.url}/projects/{found['id']}/data"
    return Pushed(found["title"], page, len(new), notes.lines())


def _lacking(server: Server, project: Project, tasks: list[Task], corrections: bool) -> list[Task]:
    """An image that is offered again keeps its old task, unless that was skipped."""
    fields = "id,data,cancelled_annotations"
    there = server.listing("tasks/", "tasks", project=project["id"], include=fields, page_size=1000)
    keys = {task_key(each["data"]) for each in there}
    unskipped = (each for each in there if not each.get("cancelled_annotations"))
    images = set() if corrections else {str(each["data"].get(DIGESTS)) for each in unskipped}
    return [task for task in tasks if task.key not in keys and task.data.get(DIGESTS) not in images]


def _extend(
    server: Server, project: Project, campaign: Path, config: Config, new: list[Task], notes: Notes
) -> Project:
    """Add the classes and tags that the project lacks, and return it as it then is."""
    tool, offered = BoxTool.of(project), offered_classes(campaign, project)
    classes = [name for name in config.classes if name not in offered + tool.classes]
    used = {result["from_name"] for task in new for result in task.pre_labels}
    lacking = used - project["parsed_label_config"].keys()
    tags = [tag for tag in config.choices if tag.get("name") in lacking]
    if classes or tags:
        text = with_tags(with_classes(project["label_config"], classes), tags, tool)
        server.call("PATCH", f"projects/{project['id']}/", json={"label_config": text})
        project = server.call("GET", f"projects/{project['id']}/")
        notes.assumed[f"classes were added to the project: {', '.join(classes)}"] = len(classes)
    remember(campaign, project, list(dict.fromkeys(offered + config.classes)))
    return project


def _upload(server: Server, project: Project, tasks: list[Task]) -> dict[str, str]:
    """Each upload's address on the server, by its name. Those it has are not sent again."""
    path = f"projects/{project['id']}"

    def uploads() -> dict[str, str]:
        listed = server.call("GET", f"{path}/file-uploads", params={"all": "true"})
        # The server stores NAME as upload/PROJECT/RANDOM-NAME. A lost file has no size.
        files = [each["file"] for each in listed if each.get("size", True)]
        media = f"{urlsplit(server.url).path}/data/"
        return {file.rpartition("-")[2]: media + file for file in files}

    there = uploads()
    missing = {task.upload_name: task.image for task in tasks if task.upload_name not in there}
    for name, image in track(missing.items(), "uploading", len(missing)):
        files = {"file": (name, image.read_bytes())}
        server.call("POST", f"{path}/import", params={"commit_to_project": "false"}, files=files)
    return uploads() if missing else there


def _record(task: Task, address: str, tool: BoxTool, batch: Path, notes: Notes) -> dict[str, Any]:
    """A task as this project takes it."""
    copy = task.image.relative_to(batch.parent).as_posix()
    data = {key: value for key, value in task.data.items() if key != "image"}
    data = {tool.image_field: address} | data | {COPY: copy, KEY: task.key}
    boxes = [result for result in task.pre_labels if result["type"] == "rectanglelabels"]
    gone = {box["id"] for box in boxes if box["value"]["rectanglelabels"][0] not in tool.classes}
    notes.left_out["pre-labels of classes that were removed from the project"] += len(gone)
    results = [
        result | {"to_name": tool.image_tag} | ({"from_name": tool.name} if result in boxes else {})
        for result in task.pre_labels
        if result["id"] not in gone  # a box shares its id with its flags
    ]
    prediction = {"model_version": MODEL_VERSION, "result": results}
    return {"data": data, "predictions": [prediction] if results else []}
