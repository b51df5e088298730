"""The tasks, classes and images in a folder that `select` or `audit` wrote."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import msgspec

from aldet.datasets.formats.label_studio import DIGESTS
from aldet.datasets.locate import IMAGE_SUFFIXES, files_in
from aldet.datasets.parsing import read_bytes, read_json, read_xml, reading
from aldet.datasets.pixels import file_digest
from aldet.label_studio.interface import BOX_TAG
from aldet.records.errors import AldetError
from aldet.runtime.digests import digest

TASKS_FILE, CONFIG_FILE = "label-studio-tasks.json", "label-studio-config.xml"
KEY = "aldet_task"  # the field by which a pushed task is known again


class _Prediction(msgspec.Struct):
    result: list[dict[str, Any]]


class _Listed(msgspec.Struct):
    data: dict[str, Any]
    predictions: list[_Prediction] = []


@dataclass(frozen=True)
class Task:
    key: str
    data: dict[str, Any]
    pre_labels: list[dict[str, Any]]  # Label Studio's results
    image: Path
    upload_name: str  # after its content, so that a repeated push finds the upload


@dataclass(frozen=True)
class Config:
    """A batch's labelling interface."""

    text: str
    classes: list[str]
    choices: list[Element]  # an audit's tag for marking crowds and difficult objects


def task_key(data: dict[str, Any]) -> str:
    """Of a task in a batch's file or in a project, whether it was pushed or imported by hand.

    The address names the batch, so an audit's task differs from the first task of its image.
    """
    return str(data.get(KEY) or digest(str(data.get("image")), str(data.get(DIGESTS))))


def read_tasks(batch: Path) -> list[Task]:
    """In the batch's order."""
    for name in (TASKS_FILE, CONFIG_FILE):
        if not (batch / name).is_file():
            raise AldetError(f"{batch} has no {name}. Give a folder that select or audit wrote.")
    with reading(batch / TASKS_FILE):
        listed = read_json(batch / TASKS_FILE, list[_Listed])
    folder = batch / "images"
    files = {file.relative_to(folder).parts: file for file in files_in(folder, IMAGE_SUFFIXES)}
    tasks = []
    for each in listed:
        address = str(each.data.get("image"))
        parts = tuple(unquote(address).split("/"))
        named = [files[parts[i:]] for i in range(len(parts)) if parts[i:] in files]
        digests = str(each.data.get(DIGESTS, "")).split()
        for image in named:
            if (content := file_digest(image)) in digests or not digests:
                break
        else:
            raise AldetError(
                f"The image {address} is missing from {folder} or changed. Restore it."
            )
        results = [result for prediction in each.predictions[:1] for result in prediction.result]
        upload_name = content + image.suffix.lower()
        tasks.append(Task(task_key(each.data), each.data, results, image, upload_name))
    return tasks


def read_config(batch: Path) -> Config:
    path = batch / CONFIG_FILE
    with reading(path):
        view = read_xml(path)
        labels = view.findall(f".//{BOX_TAG}/Label")
        classes = [label.get("alias") or label.attrib["value"] for label in labels]
        return Config(read_bytes(path).decode("utf-8-sig"), classes, view.findall(".//Choices"))
