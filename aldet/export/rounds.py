"""What the batches know about the labelled images, and their labels do not say."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from aldet.datasets.locate import BATCH_FILE
from aldet.datasets.parsing import reading
from aldet.datasets.pixels import file_digest
from aldet.datasets.raw import Notes, is_set
from aldet.datasets.recognise import RawData
from aldet.labelling.batch import Batch, copy_names
from aldet.labelling.folder import earlier_batches, in_order
from aldet.labelling.history import frame_keys, own_digest


@dataclass(frozen=True)
class Origin:
    round: int = 0  # from 1; 0 for an image that no batch handed out
    held_out: bool = False


def find_batches(out: Path, labels: Sequence[Path], given: list[Path] | None) -> dict[Path, Batch]:
    """The earliest first. Unless they are `given`, those beside `out` or the labels."""
    homes = [folder for path in labels for folder in (path, path.parent)]
    homes = [folder for folder in homes if (folder / BATCH_FILE).is_file()]
    batches: dict[Path, Batch] = {}
    for place in [out] if given else [out, *labels, *homes]:
        batches |= earlier_batches(place, given, Notes())
    return in_order(batches)


def origins(batches: dict[Path, Batch], rounds: list[RawData]) -> dict[str, Origin]:
    """Of each image that was handed out, by the digest of the original and of each copy."""
    found: dict[str, Origin] = {}
    for number, (folder, batch) in enumerate(batches.items(), 1):
        held_out = held_out_ranks(folder)
        for rank, (pick, name) in enumerate(zip(batch.picks, copy_names(batch), strict=True), 1):
            copy = folder / "images" / name
            for digest in (pick.digest, file_digest(copy) if copy.is_file() else ""):
                found.setdefault(digest, Origin(number, pick.held_out or rank in held_out))
    if batches:  # a labelling tool may have saved them anew
        frames = [frame for data in rounds for frame in data.frames]
        for frame, key in zip(frames, frame_keys(rounds, batches), strict=True):
            if key in found:
                found.setdefault(own_digest(frame), found[key])
    return found


def held_out_ranks(batch: Path) -> set[int]:
    """The images that a round set aside for validation, by their rank in it."""
    file = batch / "selected.csv"
    if not file.is_file():
        return set()
    with reading(file):  # a spreadsheet may have saved it with semicolons, or in another encoding
        table = pd.read_csv(file, sep=None, engine="python", encoding_errors="replace")
        if "held_out" not in table:
            return set()
        return set(table["rank"][table["held_out"].map(is_set).eq(True)].astype(int))
