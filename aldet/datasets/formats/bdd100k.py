"""Finding BDD100K's images and labels in the folder layouts that its downloads unpack to."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from aldet.datasets.formats.scalabel import read_scalabel
from aldet.datasets.locate import IMAGE_SUFFIXES, FileIndex, files_in
from aldet.datasets.raw import Notes, RawFrame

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


def read_bdd100k(root: Path, notes: Notes) -> Iterator[RawFrame]:
    # The paper's test split is cut from the training frames, since the official one had no labels.
    notes.unlabelled.extend(_find_images(root, "test"))
    notes.left_out["label files of BDD100K's own test split"] += len(label_files(root, "test"))
    for split in ("train", "val"):
        images = FileIndex(_find_images(root, split))
        omitted = set(images.paths)
        for file in label_files(root, split):
            for frame in read_scalabel(file, notes):
                path = images.find(frame.name)
                omitted -= {path}
                yield replace(frame, path=path, split=split)
        notes.left_out[f"{split} images that the labels omit"] += len(omitted)


def is_bdd100k(root: Path) -> bool:
    """Whether this is the folder that the archives unpack into, or 100k/ itself."""
    files = label_files(root, "train")
    if not files:
        return False
    inner = str(files[0].relative_to(root))
    return root.name == "100k" or "100k" in inner or "det_" in files[0].name


def label_files(root: Path, split: str) -> list[Path]:
    """One merged file, or one for each image."""
    for pattern in ("{split}/*.json",) if root.name == "100k" else LABELS:
        for prefix in PREFIXES:
            found = root.glob(prefix + pattern.format(split=split))
            if files := [path for path in found if not path.name.startswith(".")]:
                first = min(files)
                return sorted(path for path in files if path.parent == first.parent)
    return []


def _find_images(root: Path, split: str) -> list[Path]:
    if root.parts[-2:] == ("labels", "100k"):
        root = root.parents[1]
    for pattern in IMAGES:
        for prefix in PREFIXES:
            for folder in sorted(root.glob(prefix + pattern.format(split=split))):
                # The 10k folder holds the segmentation set, which has other images.
                if folder.parent.name != "10k" and (images := files_in(folder, IMAGE_SUFFIXES)):
                    return images
    return []
