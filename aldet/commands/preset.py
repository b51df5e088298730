"""`aldet preset`: writing params.yaml."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aldet.datasets.classes import class_map
from aldet.datasets.examine import validated
from aldet.datasets.raw import Notes, RawFrame
from aldet.datasets.recognise import RawData, recognise
from aldet.datasets.splits import divide, read_together
from aldet.datasets.table import tabulate
from aldet.detectors.families import find_family, model_section
from aldet.detectors.sizing import DataProfile, has_gpu
from aldet.records.errors import AldetError
from aldet.records.files import back_up, replacing
from aldet.study.check import refuse_built
from aldet.study.linked import linked_folders
from aldet.study.preset import preset_settings, preset_text, same_keys
from aldet.study.protocol import protocol
from aldet.study.settings import Settings

SAMPLE = 500  # images whose sizes and boxes shape a custom model


def write_preset(
    root: Path,
    name: str,
    data: Sequence[Path] = (),
    cycles: int | None = None,
    group: str | None = None,
    image_folders: Sequence[Path] = (),
    detector: str | None = None,
) -> None:
    """Replace params.yaml, and keep a copy of the old one."""
    generated = preset_settings(name).generate.train > 0
    if not data and not generated:
        raise AldetError(f"The preset {name} needs its data: `aldet preset {name} --data PATH`.")
    if data and generated:
        raise AldetError(f"The preset {name} draws its own data. Leave out --data.")
    asked: dict[str, Any] = {"split": {"group": group}} if group else {}
    asked |= {} if cycles is None else {"cycles": cycles}
    asked |= {"model": model_section(detector)} if detector else {}
    if _is_other_kind(name, asked):
        asked["utility"] = "recommended"  # the preset's own may need what this detector lacks
    changes = _for_data(root, name, data, asked, image_folders) if data else []
    if "model" in asked:  # first, since the recipe's keys are those of this detector
        changes.insert(0, {"model": asked["model"]})
    preset_settings(name, *changes, asked)  # refuses what cannot work
    params, text = root / "params.yaml", preset_text(name, *changes, asked).encode()
    if params.is_file() and params.read_bytes() != text:
        print(f"Kept the old params.yaml as {back_up(params).name}.")
    with replacing(params) as scratch:
        scratch.write_bytes(text)


def _is_other_kind(name: str, asked: dict[str, Any]) -> bool:
    """Whether the user's detector has no use for the preset's model and train sections."""
    own = preset_settings(name).model.detector
    return "model" in asked and not same_keys(asked["model"]["detector"], own)


def _for_data(
    root: Path,
    name: str,
    given: Sequence[Path],
    asked: dict[str, Any],
    image_folders: Sequence[Path],
) -> list[dict[str, Any]]:
    paths = list(dict.fromkeys(map(_absolute, given)))
    changes = _custom(paths, asked, image_folders) if name == "custom" else [_find(paths, name)]
    if name != "custom" and _is_other_kind(name, asked):
        settings = preset_settings(name, *changes, asked)
        data = read_together(paths, [Path(settings.data.path)])
        changes.append(_recipe(data, divide(data, settings.split)["pool"], settings))
    folder = Path(changes[0]["data"]["path"])
    refuse_built(root, folder)
    if root.resolve().is_relative_to(folder.resolve()):
        raise AldetError(
            f"The labels and images are spread over {folder}, which holds this study too. "
            "Move or link them into a folder of their own, such as data/, so that DVC can track it."
        )
    return [*changes, {"data": {"linked": linked_folders(folder)}}]


def _absolute(path: Path) -> Path:
    """Queued experiments run in another folder. A link stays beside the files around it."""
    return Path(os.path.abspath(path.expanduser()))  # noqa: PTH100


def _find(paths: list[Path], preset: str) -> dict[str, Any]:
    given = preset_settings(preset).data
    if not given.labels:
        return _place(paths, [recognise(path).root for path in paths])
    # VOC2007 stands for VOCdevkit.
    folder, *others = {path.parent if path.name in given.label_paths else path for path in paths}
    if others:
        raise AldetError(
            f"The preset {preset} reads {' and '.join(given.label_paths)} from one folder. "
            "Give that folder as the only --data."
        )
    for path in given.label_paths:
        recognise(folder / path)
    return {"data": {"path": str(folder)}}


def _place(labels: list[Path], others: list[Path]) -> dict[str, Any]:
    """data.path must hold everything, so that DVC sees every change."""
    folders = [path if path.is_dir() else path.parent for path in labels]
    folder = Path(os.path.commonpath([*folders, *others]))
    within = [path.relative_to(folder).as_posix() for path in labels]
    setting = within if len(within) > 1 else within[0]
    return {"data": {"path": str(folder), "labels": None if setting == "." else setting}}


def _custom(
    paths: list[Path], asked: dict[str, Any], image_folders: Sequence[Path]
) -> list[dict[str, Any]]:
    data, gpu = read_together(paths, list(map(_absolute, image_folders))), has_gpu()
    files = {each.parent for frame in data.frames for each in (frame.source, frame.path) if each}
    place = _place(paths, list(files))
    place["data"]["name"] = Path(place["data"]["path"]).name
    sizes = protocol(len(data.split("train")), len(data.split("test")), gpu)
    settings = preset_settings("custom", sizes, asked)
    pool = divide(data, settings.split)["pool"]
    if len(pool) < 2 * settings.acquire.batch:
        raise AldetError(f"That leaves a pool of {len(pool)}, too few for a study. Label more.")
    model = _recipe(data, pool, settings)
    print(
        f"Read {len(data.frames):,} images in {data.format} format. The study labels "
        f"{settings.acquire.batch:,} a cycle from a pool of {len(pool):,}, "
        f"with {settings.model.detector} sized for {'a GPU' if gpu else 'a CPU'}."
    )
    for line in data.notes.lines():
        print(line)
    return [place, sizes, model]


def _recipe(data: RawData, pool: list[RawFrame], settings: Settings) -> dict[str, Any]:
    """From a sample of the pool: the test split must not shape the model."""
    frames = validated(pool[:: len(pool) // SAMPLE + 1], "the pool's")
    labels = tabulate(frames, class_map(settings.data.classes, data.frames), Notes())
    typical_cost = settings.acquire.prices.of(1, len(labels.boxes) / len(frames))
    most = round(settings.acquire.total(len(settings.cycles)) / typical_cost)
    profile = DataProfile.of([frame.size for frame in frames if frame.size], labels, most)
    return find_family(settings.model.detector).recipe(profile)
