"""`aldet preset`: writing params.yaml."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aldet.datasets.examine import sound
from aldet.datasets.recognise import read_labels, recognise
from aldet.datasets.splits import divide
from aldet.records.errors import AldetError
from aldet.records.files import replacing
from aldet.study.preset import preset_settings, preset_text
from aldet.study.sizing import has_gpu, protocol, recipe

SAMPLE = 500  # images whose sizes and boxes shape a custom model


def write_preset(
    root: Path,
    name: str,
    data: Path | None,
    cycles: int | None = None,
    group: str | None = None,
    image_folders: Sequence[Path] = (),
    detector: str | None = None,
) -> None:
    """Replace params.yaml, and keep the old one as params.yaml.bak."""
    generated = preset_settings(name).generate.train > 0
    if data is None and not generated:
        raise AldetError(f"The preset {name} needs its data: `aldet preset {name} --data PATH`.")
    if data is not None and generated:
        raise AldetError(f"The preset {name} draws its own data. Leave out --data.")
    asked: dict[str, Any] = {"split": {"group": group}} if group else {}
    asked |= {} if cycles is None else {"cycles": cycles}
    asked |= {"model": {"detector": detector}} if detector else {}
    changes = []
    if data is not None:
        data = data.expanduser().resolve()  # queued experiments run in another folder
        changes = _custom(data, asked, image_folders) if name == "custom" else [_find(data, name)]
        if root.resolve().is_relative_to(folder := changes[0]["data"]["path"]):
            raise AldetError(
                f"The labels and images are spread over {folder}, which holds this study too. "
                "Move them into a folder of their own, so that DVC can track it."
            )
    preset_settings(name, *changes, asked)  # refuses what cannot work
    params, text = root / "params.yaml", preset_text(name, *changes, asked).encode()
    if params.is_file() and (old := params.read_bytes()) != text:
        params.with_name("params.yaml.bak").write_bytes(old)
    with replacing(params) as scratch:
        scratch.write_bytes(text)


def _find(data: Path, preset: str) -> dict[str, Any]:
    given = preset_settings(preset).data
    if not given.labels:
        return _place(data, [recognise(data).root])
    folder = data.parent if data.name in given.label_paths else data  # VOC2007 for VOCdevkit
    for path in given.label_paths:
        recognise(folder / path)
    return {"data": {"path": str(folder)}}


def _place(labels: Path, others: list[Path]) -> dict[str, Any]:
    """data.path must hold everything, so that DVC sees every change."""
    folder = Path(os.path.commonpath([labels if labels.is_dir() else labels.parent, *others]))
    within = None if labels == folder else labels.relative_to(folder).as_posix()
    return {"data": {"path": str(folder), "labels": within}}


def _custom(
    path: Path, asked: dict[str, Any], image_folders: Sequence[Path]
) -> list[dict[str, Any]]:
    data, gpu = read_labels(path, last=[each.resolve() for each in image_folders]), has_gpu()
    files = {each.parent for frame in data.frames for each in (frame.source, frame.path) if each}
    place = _place(path, list(files))
    place["data"]["name"] = Path(place["data"]["path"]).name
    sizes = protocol(len(data.split("train")), len(data.split("test")), gpu)
    if len({frame.video for frame in data.frames}) > 1:
        sizes["split"]["group"] = "video"
    settings = preset_settings("custom", sizes, asked)
    pool = divide(data, settings.split)["pool"]  # the test split must not shape the model
    if len(pool) < 2 * settings.acquire.batch:
        raise AldetError(f"That leaves a pool of {len(pool)}, too few for a study. Label more.")
    most = settings.acquire.first + len(settings.cycles) * settings.acquire.batch
    model = recipe(sound(pool[:: len(pool) // SAMPLE + 1], "the pool's"), most, gpu)
    width, height = model["model"]["image_size"]
    print(
        f"Read {len(data.frames):,} images in {data.format} format. The study labels "
        f"{settings.acquire.batch:,} a cycle from a pool of {len(pool):,}, at {width}x{height}, "
        f"sized for {'a GPU' if gpu else 'a CPU'}."
    )
    for line in data.notes.lines():
        print(line)
    return [place, sizes, model]
