"""Which of the data's categories are trained on, and under what name."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from aldet.datasets.raw import RawFrame
from aldet.records.errors import AldetError, first_few
from aldet.records.sections import ClassSet

GROUPS = {
    "bike": ["bicycle", "motorcycle"],
    "person": ["pedestrian", "rider"],
    "vehicle": ["bus", "car", "truck"],
    "distractor": ["other person", "other vehicle", "trailer", "train"],
    "signal": ["traffic light", "traffic sign"],
}
PAPER = [name for group in GROUPS.values() for name in group]
# The 2018 release's names, as det_20 spells them.
ALIASES = {"person": "pedestrian", "bike": "bicycle", "motor": "motorcycle"}
# BDD100K's own benchmark scores ten classes, and makes these three ignore regions.
IGNORED_AS = {"other person": "pedestrian", "other vehicle": "car", "trailer": "truck"}


@dataclass(frozen=True)
class ClassMap:
    names: list[str]
    target: dict[str, str]  # category -> one of `names`; other categories are left out
    ignored: set[str] = field(default_factory=set)  # categories that become ignore regions


def class_map(class_set: ClassSet, frames: Iterable[RawFrame]) -> ClassMap:
    seen = {box.category: frame for frame in frames for box in frame.boxes}
    if class_set == "data":
        return ClassMap(sorted(seen), {name: name for name in seen})
    modern = {category: modern_name(category) for category in seen}
    for category, name in modern.items():
        if name not in PAPER:
            raise seen[category].fault(
                f"has a {category!r}, which is not one of BDD100K's classes. Correct the label, "
                "or set data.classes to `data`."
            )
    if class_set == "three":
        names = ["bike", "person", "vehicle"]
        return ClassMap(names, {c: g for c in seen for g in names if modern[c] in GROUPS[g]})
    if class_set == "official":
        return ClassMap(
            [name for name in PAPER if name not in IGNORED_AS],
            {category: IGNORED_AS.get(name, name) for category, name in modern.items()},
            {category for category, name in modern.items() if name in IGNORED_AS},
        )
    return ClassMap(PAPER, modern)


def misspelt(names: list[str]) -> list[str]:
    """Classes that only capitals or a full stop tell apart. Single letters may be meant so."""
    first: dict[str, str] = {}
    return [
        f"the labels have both {other!r} and {name!r}"
        for name in names
        if len(name) > 1 and (other := first.setdefault(name.casefold().rstrip("."), name)) != name
    ]


def refuse_misspelt(names: list[str]) -> None:
    if found := misspelt(names):
        raise AldetError(f"Spell each class one way:{first_few(found)}")


def modern_name(category: str) -> str:
    return ALIASES.get(category.lower(), category.lower())
