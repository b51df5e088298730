"""The true boxes of many images, as one table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from aldet.records.boxes import Bools, Floats, Ints
from aldet.records.files import load_arrays, save_arrays

UNKNOWN = -1  # a flag that the data does not give for a box


@dataclass(frozen=True)
class _Header:
    ids: list[str]
    class_names: list[str]
    attributes: dict[str, list[str | None]]


@dataclass(frozen=True)
class Labels:
    """M images with N boxes, which are sorted by image. An image may have none."""

    ids: list[str]  # (M,)
    class_names: list[str]
    attributes: dict[str, list[str | None]]  # name -> (M,), such as weather
    image: Ints  # (N,), an index into `ids`
    boxes: Floats  # (N, 4)
    classes: Ints  # (N,), an index into `class_names`
    crowd: Bools  # (N,): a region in which detections are neither right nor wrong
    difficult: Bools  # (N,): an object that need not be found
    flags: dict[str, Ints]  # name -> (N,) of 0, 1 or UNKNOWN, such as occluded

    @cached_property
    def counted(self) -> Bools:
        """(N,) the boxes that a detector is trained and judged on."""
        return ~self.crowd & ~self.difficult

    @cached_property
    def _starts(self) -> Ints:
        return np.searchsorted(self.image, np.arange(len(self.ids) + 1))

    def targets(self, index: int) -> tuple[Floats, Ints]:
        """The counted boxes (n, 4) and their classes (n,) in one image."""
        rows = slice(self._starts[index], self._starts[index + 1])
        return self.boxes[rows][self.counted[rows]], self.classes[rows][self.counted[rows]]

    def all_targets(self) -> list[tuple[Floats, Ints]]:
        return [self.targets(index) for index in range(len(self.ids))]

    def ignored(self, index: int) -> Floats:
        """(k, 4) one image's crowds and difficult objects: neither objects nor background."""
        rows = slice(self._starts[index], self._starts[index + 1])
        return self.boxes[rows][~self.counted[rows]]

    def keep_boxes(self, rows: Bools | Ints) -> Labels:
        return replace(
            self,
            image=self.image[rows],
            boxes=self.boxes[rows],
            classes=self.classes[rows],
            crowd=self.crowd[rows],
            difficult=self.difficult[rows],
            flags={name: values[rows] for name, values in self.flags.items()},
        )

    def only(self, ids: Sequence[str]) -> Labels:
        """The labels of these images, in this order."""
        index = {name: i for i, name in enumerate(self.ids)}
        chosen = [index[name] for name in ids]
        position = np.full(len(self.ids), -1)
        position[chosen] = np.arange(len(chosen))
        image = position[self.image]
        rows = np.flatnonzero(image >= 0)
        return replace(
            self,
            ids=list(ids),
            attributes={name: [v[i] for i in chosen] for name, v in self.attributes.items()},
            image=image,
        ).keep_boxes(rows[np.argsort(image[rows], kind="stable")])

    @classmethod
    def empty(cls, class_names: list[str]) -> Labels:
        index, flag = np.zeros(0, np.int64), np.zeros(0, bool)
        return cls([], class_names, {}, index, np.zeros((0, 4)), index, flag, flag, {})

    def save(self, path: Path) -> None:
        columns = ("image", "boxes", "classes", "crowd", "difficult")
        arrays = {name: getattr(self, name) for name in columns}
        flags = {f"flag.{name}": values for name, values in self.flags.items()}
        save_arrays(path, _Header(self.ids, self.class_names, self.attributes), arrays | flags)

    @classmethod
    def load(cls, path: Path) -> Labels:
        header, arrays = load_arrays(path, _Header)
        names = [name for name in arrays if name.startswith("flag.")]
        flags = {name.removeprefix("flag."): arrays.pop(name) for name in names}
        return cls(header.ids, header.class_names, header.attributes, flags=flags, **arrays)
