"""From label files to a data set's folder, which appears whole or not at all."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from aldet.datasets.classes import ClassMap
from aldet.datasets.locate import EXPORT_MARK
from aldet.datasets.raw import SPLITS, Notes
from aldet.datasets.table import tabulate
from aldet.export import coco, yolo
from aldet.export.images import unique_stems, write_images
from aldet.export.merging import merged_classes, merged_items
from aldet.export.rounds import find_batches, origins
from aldet.export.splitting import assign_splits
from aldet.labelling.labelled import read_rounds
from aldet.labelling.staging import staged
from aldet.records.errors import AldetError


@dataclass(frozen=True)
class Exported:
    class_ids: dict[str, int]
    renumbered: dict[str, int]  # the labels' ids of the classes that could not keep them
    images: dict[str, int]  # of each split
    boxes: Counter[tuple[str, str]]  # of each split and class
    notes: list[str]


def export(
    labels: Sequence[Path],
    out: Path,
    format: Literal["yolo", "coco"],
    *,
    val: float = 0.2,
    pool: Path | None = None,
    image_folders: Sequence[Path] = (),
    batches: Sequence[Path] = (),
    class_map: Mapping[str, str] | None = None,
) -> Exported:
    """`labels` are the oldest first. `val` is the share to draw, if they have no val split."""
    if not 0 <= val <= 0.5:
        raise AldetError("--val is a share of the images, from 0 to 0.5, such as 0.2.")
    labels, out, notes = _absolute(labels), out.expanduser().resolve(), Notes()
    pools = _absolute([pool] if pool else [])
    for folder in [*labels, *pools]:
        if out.is_relative_to(folder.resolve()):
            raise AldetError(f"{out} is inside {folder}, and would be read with it. Move it out.")
    with staged(out) as (scratch, _):
        known = find_batches(out, labels, _absolute(batches) or None)
        # Without a pool, the still empty `out` stands in for one.
        rounds = read_rounds(labels, _absolute(image_folders), known, [*pools, out][0], notes)
        rounds, classes = merged_classes(rounds, [*known.values()], class_map or {}, notes)
        items = merged_items(rounds, origins(known, rounds), notes)
        frames = [item.frame for item in items]
        bare = [replace(frame, attributes={}) for frame in frames]  # a table keeps only some
        table = tabulate(bare, ClassMap(classes.names, {n: n for n in classes.names}), notes)
        splits = assign_splits(items, val, notes)
        if not any(splits[index] == "train" for index in table.image[table.counted]):
            raise AldetError("The training images hold no usable box. Add labels to train on.")
        stems = unique_stems(frames, notes)
        targets = [scratch / "images" / s / name for s, name in zip(splits, stems, strict=True)]
        files = write_images(frames, targets, format == "yolo", notes)
        placed = [
            replace(frame, name=file.name, split=split)
            for frame, file, split in zip(frames, files, splits, strict=True)
        ]
        writer = yolo if format == "yolo" else coco
        ids = writer.class_ids(classes)
        writer.write_labels(scratch, placed, table, ids, notes)
        (scratch / EXPORT_MARK).touch()
    table = table.keep_boxes(table.counted) if format == "yolo" else table
    pairs = zip(table.image.tolist(), table.classes.tolist(), strict=True)
    given = {name: n for data in reversed(rounds) for name, n in data.classes.ids.items()}
    return Exported(
        ids,
        {name: given[name] for name in ids if given.get(name, ids[name]) != ids[name]},
        {split: splits.count(split) for split in SPLITS if split in splits},
        Counter((splits[image], table.class_names[kind]) for image, kind in pairs),
        notes.lines(),
    )


def _absolute(paths: Sequence[Path]) -> list[Path]:
    """As the readers spell paths."""
    return [Path(os.path.abspath(path.expanduser())) for path in paths]  # noqa: PTH100
