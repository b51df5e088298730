"""The images of a data set: each under a name of its own, and as its boxes were drawn on it."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, count
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from aldet.datasets import pixels
from aldet.datasets.examine import describe
from aldet.datasets.formats.yolo_entries import NOT_ROWS
from aldet.datasets.locate import folded, stem
from aldet.datasets.raw import Notes, RawFrame
from aldet.records.images import Scale
from aldet.runtime.progress import track

# What every trainer opens, by Pillow's name of the format. The first suffix is the usual one.
JPEG = (".jpg", ".jpeg")
SUFFIXES = {"JPEG": JPEG, "MPO": JPEG, "PNG": (".png",), "BMP": (".bmp",), "WEBP": (".webp",)}


def unique_stems(frames: list[RawFrame], notes: Notes) -> list[str]:
    """The first image with a name keeps it. Later ones get their folder's name before it."""
    stems, taken = [], set()
    for frame in frames:
        assert frame.path
        original = stem(frame.path.name)
        place = next((name for name in frame.path.parts[-2::-1] if name != "images"), "")
        longer = _plain(f"{place}_{original}")
        for name in chain([_plain(original), longer], (f"{longer}_{n}" for n in count(2))):
            # YOLO's classes.txt is no image's labels.
            if name and folded(name) not in taken and not NOT_ROWS.fullmatch(f"{name}.txt"):
                break
        notes.assumed["images were renamed, so that each has its own name"] += name != original
        taken.add(folded(name))
        stems.append(name)
    return stems


def _plain(name: str) -> str:
    """Not hidden, and allowed on every system."""
    return re.sub(r'[\x00-\x1f\ud800-\udfff\\/:*?"<>|]', "_", name).lstrip(". ")


def write_images(
    frames: list[RawFrame], targets: list[Path], turned_jpegs: bool, notes: Notes
) -> list[Path]:
    """`targets` lack their suffixes. `turned_jpegs` says that the trainer obeys a JPEG's EXIF tag.

    Files are copied, and never linked: a trainer may rewrite a JPEG that it finds damaged.
    """

    def write(frame: RawFrame, target: Path, scale: Scale | None) -> tuple[Path, bool]:
        assert frame.path and frame.size
        suffix = None if scale else _suffix_of_copy(frame.path, turned_jpegs)
        file = target.with_name(target.name + (suffix or ".png"))
        file.parent.mkdir(parents=True, exist_ok=True)
        if suffix:
            shutil.copyfile(frame.path, file)
        else:
            Image.fromarray(pixels.load(frame.path, list(frame.size), scale)).save(file)
        return file, not suffix

    scales = [image.scale for image in describe(frames, Path(Path.cwd().anchor))]
    with ThreadPoolExecutor() as threads:
        written = list(track(threads.map(write, frames, targets, scales), "copying", len(frames)))
    converted = "images became upright 8-bit PNGs: they were TIFF, deeper, transparent or turned"
    notes.assumed[converted] = sum(changed for _, changed in written)
    return [file for file, _ in written]


def _suffix_of_copy(path: Path, turned_jpegs: bool) -> str | None:
    """None if a trainer might not see the file as we do."""
    with Image.open(path) as image:
        suffixes = SUFFIXES.get(image.format or "")
        turned = image.getexif().get(ExifTags.Base.Orientation) in range(2, 9)
        clear = image.has_transparency_data and np.array(image.convert("RGBA"))[..., 3].min() < 255
    if not suffixes or clear or (turned and not (turned_jpegs and suffixes == JPEG)):
        return None
    return path.suffix if path.suffix.lower() in suffixes else suffixes[0]
