"""`aldet inspect`: what a data set holds, and what is wrong with it."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from aldet.datasets.classes import Typo, class_map, likely_typos, misspelt
from aldet.datasets.examine import Fault, describe, examine, repeats
from aldet.datasets.raw import RawFrame
from aldet.datasets.recognise import read_labels
from aldet.datasets.siblings import split_overlaps
from aldet.datasets.table import tabulate
from aldet.records.errors import AldetError, first_few
from aldet.report.sheet import Tile, contact_sheet

MOST_DECODED = 10_000  # of a larger set, only the images' headers are read
DRAWN = 12


def inspect(path: Path, image_folders: list[Path], draw: Path | None = None) -> dict[str, Any]:
    if draw and (draw.exists() or draw.suffix.lower() not in (".png", ".jpg")):
        raise AldetError(f"--draw needs a new file that ends in .png or .jpg, and {draw} is not.")
    data = read_labels(path, image_folders)
    data.notes.left_out["images of a split without public labels"] += len(data.notes.unlabelled)
    results = examine(data.frames, decode=len(data.frames) <= MOST_DECODED)
    if len(results) > MOST_DECODED:
        data.notes.assumed["images were checked by their headers alone"] = len(results)
    data.notes.assumed.update(split_overlaps(data.frames, look=len(results) <= MOST_DECODED))
    # A frame whose image is missing still has its labels counted.
    frames = [each.frame if isinstance(each, Fault) else each for each in results]
    sized = [f.sized(f.size or (1000, 1000)) if f.fractions else f for f in frames]
    labels = tabulate(sized, class_map("data", frames, data.classes.names), data.notes)
    if draw:
        _draw([each for each in results if isinstance(each, RawFrame)], path, draw)
    classes = Counter(labels.class_names[index] for index in labels.classes.tolist())
    return {
        "format": data.format,
        "images": len(frames),
        "boxes": len(labels.boxes),
        "images_without_boxes": len(frames) - len(np.unique(labels.image)),
        "crowd_or_difficult_boxes": int((~labels.counted).sum()),
        "classes": {name: classes[name] for name in labels.class_names},
        "splits": dict(Counter(frame.split for frame in frames if frame.split)),
        "sizes": dict(Counter(f"{f.size[0]}x{f.size[1]}" for f in frames if f.size).most_common()),
        "attributes": {
            name: dict(Counter(filter(None, values)).most_common())
            for name, values in labels.attributes.items()
        },
        "left_out": dict(+data.notes.left_out),
        "notes": dict(+data.notes.assumed),
        "faults": [each.message for each in results if isinstance(each, Fault)]
        + repeats(frames)
        + misspelt(data.classes.used),
        "likely_typos": dict(likely_typos([data.classes])),
    }


def in_words(found: dict[str, Any]) -> str:
    def listed(counts: dict[str, int], most: int = 100) -> str:
        items = [f"{name} {count:,}" for name, count in counts.items()]
        return ", ".join(items[:most]) + (f" and {len(items) - most} more" * (len(items) > most))

    lines = [f"{found['format']}: {found['images']:,} images, {found['boxes']:,} boxes"]
    rows = {"classes": listed(found["classes"]), "splits": listed(found["splits"])}
    rows["sizes"] = listed(found["sizes"], 4)
    for key in ("images_without_boxes", "crowd_or_difficult_boxes"):
        rows[key.replace("_", " ")] = f"{found[key]:,}" if found[key] else ""
    attributes = [(name, listed(counts)) for name, counts in found["attributes"].items()]
    lines += [f"  {name}: {text}" for name, text in [*rows.items(), *attributes] if text]
    lines += [f"Left out: {count:,} {what}" for what, count in found["left_out"].items()]
    lines += [f"Note: {count:,} {what}" for what, count in found["notes"].items()]
    lines += [f"Check: {Typo(*pair)}" for pair in found["likely_typos"].items()]
    if faults := found["faults"]:
        lines.append(f"{len(faults):,} faults would stop training:{first_few(faults, 10)}")
    if any(" is missing, " in fault for fault in faults):
        lines.append("If the images lie elsewhere, give their folder with --image-folder.")
    return "\n".join(lines)


def _draw(frames: list[RawFrame], path: Path, out: Path) -> None:
    if not frames:
        raise AldetError(f"No image of {path} was found. Give their folder with --image-folder.")
    step = max(1, len(frames) // DRAWN)
    shown = frames[::step][:DRAWN]
    root = Path(Path.cwd().anchor)
    images = describe(shown, root)
    if any(image.scale for image in images):  # the scale is that of the whole data set
        images = describe(frames, root)[::step][:DRAWN]
    tiles = [
        Tile(root / image.file, image.width, Path(image.file).name, frame.boxes, image.scale)
        for frame, image in zip(shown, images, strict=True)
    ]
    out.parent.mkdir(parents=True, exist_ok=True)
    contact_sheet(tiles, f"Labels of {path.name}").save(out)
