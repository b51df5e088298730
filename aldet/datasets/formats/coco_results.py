"""The bare list of COCO results that detectors write. It lists neither images nor classes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from aldet.datasets.formats.coco_boxes import Annotation, read_boxes
from aldet.datasets.locate import stem
from aldet.datasets.parsing import decode_record, read_json, reading
from aldet.datasets.raw import Notes, RawFrame


class _Names(msgspec.Struct, gc=False):
    image_id: int | str | None = None
    file_name: str | None = None
    category_id: int | str | None = None
    category_name: str | None = None


class Results:
    """Knows which ids the file uses before any box is read, since their meaning depends on all."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._rows: dict[tuple[str | None, str | None], list[int]] = defaultdict(list)
        categories = set()
        with reading(path):
            self._records = read_json(path, list[msgspec.Raw])
            for row, record in enumerate(self._records):
                each = decode_record(record, _Names, "annotation", row + 1)
                if each.image_id is None and not each.file_name:
                    raise ValueError(f"annotation {row + 1} has neither image_id nor file_name")
                key = None if each.image_id is None else str(each.image_id)
                self._rows[key, each.file_name].append(row)
                if not each.category_name:
                    categories.add(each.category_id)
        self.class_numbers = {int(key) for key in map(str, categories) if key.isdecimal()}
        self.bare_ids = [key for key, name in self._rows if key is not None and not name]

    @property
    def ids_are_stems(self) -> bool:
        """Whether each file_name comes with its stem as image_id, as Ultralytics writes them."""
        return all(
            key is not None and key.lstrip("0") == stem(name).lstrip("0")
            for key, name in self._rows
            if name
        )

    def frames(self, names: Mapping[int, str], notes: Notes) -> Iterator[RawFrame]:
        """A frame has a `key` if only an id stands for its image."""
        by_key = {str(number): name for number, name in names.items()}

        def category(each: Annotation) -> str:
            if not each.category_name and each.category_id is None:
                raise ValueError("it has neither category_id nor category_name")
            return each.category_name or by_key.get(key := str(each.category_id), key)

        by_image: dict[tuple[str, bool], list[int]] = defaultdict(list)
        for (key, name), rows in self._rows.items():
            by_image[name or str(key), bool(name)] += rows
        with reading(self.path):
            for (name, is_file), rows in by_image.items():
                boxes = read_boxes(self._records, rows, category, notes)
                yield RawFrame(name, self.path, boxes, key=None if is_file else name)


def read_coco_results(path: Path, notes: Notes) -> Iterator[RawFrame]:
    return Results(path).frames({}, notes)
