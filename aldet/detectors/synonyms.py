"""Which of the user's classes a pretrained detector knows already."""

import re
from collections.abc import Mapping, Sequence

from aldet.datasets.classes import match_classes

# COCO's name first. A kind of a class, such as van for car, is not a synonym: it has to be learnt.
SYNONYMS = [
    ("person", "pedestrian", "people", "human"),
    ("bicycle", "bike"),
    ("car", "automobile"),
    ("motorcycle", "motorbike", "motor"),
    ("airplane", "aeroplane", "plane", "aircraft"),
    ("bus", "buses"),
    ("truck", "lorry"),
    ("boat", "ship"),
    ("traffic light", "traffic signal"),
    ("fire hydrant", "hydrant"),
    ("bench", "benches"),
    ("cow", "cattle"),
    ("backpack", "rucksack"),
    ("sports ball", "ball"),
    ("wine glass", "wine glasses"),
    ("knife", "knives"),
    ("sandwich", "sandwiches"),
    ("donut", "doughnut"),
    ("couch", "couches", "sofa"),
    ("potted plant", "houseplant"),
    ("dining table", "table"),
    ("tv", "tv monitor", "television"),
    ("remote", "remote control"),
    ("cell phone", "mobile phone", "phone", "smartphone"),
    ("refrigerator", "fridge"),
    ("hair drier", "hair dryer"),
    ("toothbrush", "toothbrushes"),
]


def known_classes(
    pretrained: Sequence[str], wanted: Sequence[str], mapping: Mapping[str, str]
) -> dict[int, int]:
    """A pretrained class's index -> the wanted class's, by `mapping`, name or synonym."""
    matched = match_classes(pretrained, wanted, mapping) if wanted else {}
    free = {_meaning(name): name for name in reversed(wanted) if name not in matched.values()}
    names = (matched.get(name) or free.get(_meaning(name)) for name in pretrained)
    return {index: wanted.index(name) for index, name in enumerate(names) if name}


def _plain(name: str) -> str:
    """Without case, separators or a plural's s."""
    return re.sub(r"[\s_-]", "", name.casefold()).removesuffix("s")


def _meaning(name: str) -> str:
    return _COCO_NAME.get(_plain(name), _plain(name))


_COCO_NAME = {_plain(name): _plain(names[0]) for names in SYNONYMS for name in names}
