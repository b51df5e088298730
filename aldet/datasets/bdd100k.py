"""Finding BDD100K's images and labels in the folder layouts that its downloads unpack to."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from aldet.datasets.raw import RawData, RawFrame, files_in, images_by_stem, stem
from aldet.datasets.scalabel import read_scalabel
from aldet.records.errors import AldetError

# Each archive unpacks to bdd100k/..., and many tools add a folder named after the archive.
PREFIXES = ("", "bdd100k/", "*/", "*/bdd100k/")
IMAGES = ("images/100k/{split}", "100k/{split}", "images/{split}", "{split}/images", "{split}")
LABELS = (  # the newer release first
    "labels/det_20/det_{split}.json",
    "labels/det_{split}.json",
    "det_20/det_{split}.json",
    "det_{split}.json",
    "labels/bdd100k_labels_images_{split}.json",
    "bdd100k_labels_images_{split}.json",
    "labels/100k/{split}/*.json",
    "labels/{split}/*.json",
    "100k/{split}/*.json",
    "images/100k/{split}/*.json",
)


def is_bdd100k(root: Path) -> bool:
    return _find_labels(root, "train") is not None


def read_bdd100k(root: Path) -> RawData:
    left_out: Counter[str] = Counter()
    train, val = (_read_split(root, split, left_out) for split in ("train", "val"))
    # The official test split has no public labels.
    return RawData(train, val, [], list(_find_images(root, "test").values()), left_out)


def _find_labels(root: Path, split: str) -> Path | None:
    """The merged label file, or else the folder of per-image files."""
    for pattern in LABELS:
        for prefix in PREFIXES:
            found = root.glob(prefix + pattern.format(split=split))
            if path := min((path for path in found if "__MACOSX" not in path.parts), default=None):
                return path.parent if pattern.endswith("*.json") else path
    return None


def _find_images(root: Path, split: str) -> dict[str, Path]:
    for pattern in IMAGES:
        for prefix in PREFIXES:
            for folder in sorted(root.glob(prefix + pattern.format(split=split))):
                # The 10k folder holds the segmentation set, which has other images.
                if folder.parent.name != "10k" and (images := images_by_stem(folder)):
                    return images
    return {}


def _read_split(root: Path, split: str, left_out: Counter[str]) -> list[RawFrame]:
    labels, images = _find_labels(root, split), _find_images(root, split)
    files = [] if labels is None else files_in(labels, {".json"}) if labels.is_dir() else [labels]
    frames = [
        replace(frame, path=images.get(stem(frame.name)))
        for file in files
        for frame in read_scalabel(file, left_out)
    ]
    if frames and not images:
        raise AldetError(
            f"{labels} has no images. Unpack them to {root / IMAGES[0].format(split=split)}."
        )
    omitted = images.keys() - {stem(frame.name) for frame in frames}
    left_out[f"{split} images that the labels omit"] += len(omitted)
    return frames
