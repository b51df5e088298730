"""The user's list of classes, the one rule that matches names to it, and what is trained on."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from aldet.datasets.raw import RawFrame, tidy
from aldet.records.errors import AldetError, first_few, suggest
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


SHORTEST_TYPO = 3  # letters
SHORTEST_TYPO_IN_ONE_LIST = 6  # shorter words that differ by a letter are common: horse, house


@dataclass(frozen=True)
class ClassList:
    """The classes as the user declared them, then any others that have a box, sorted."""

    names: list[str]
    ids: dict[str, int]  # of the classes that the labels number
    boxes: Counter[str]

    @property
    def used(self) -> list[str]:
        return [name for name in self.names if self.boxes[name]]

    @classmethod
    def of(
        cls, declared: Sequence[tuple[str, int | None]], frames: Iterable[RawFrame]
    ) -> ClassList:
        boxes = Counter(box.category for frame in frames for box in frame.boxes)
        names = [*(name for name, _ in declared), *sorted(boxes)]
        return cls(list(dict.fromkeys(names)), _first_ids(declared), boxes)

    @classmethod
    def merged(cls, lists: Sequence[ClassList]) -> ClassList:
        """Of several label files. The first to name a class, or to use an id, decides."""
        names = dict.fromkeys(name for each in lists for name in each.names)
        ids = _first_ids([pair for each in lists for pair in each.ids.items()])
        return cls(list(names), ids, sum((each.boxes for each in lists), Counter()))


def _first_ids(declared: Sequence[tuple[str, int | None]]) -> dict[str, int]:
    ids: dict[str, int] = {}
    taken: set[int] = set()
    for name, number in declared:
        if number is not None and name not in ids and number not in taken:
            ids[name] = number
            taken.add(number)
    return ids


def match_classes(
    detected: Iterable[str], declared: Sequence[str], mapping: Mapping[str, str]
) -> dict[str, str]:
    """Detected name -> declared name, by `mapping` or else by name, whatever the case.

    The detector's other classes are left out. If nothing is declared, it keeps them all.
    """
    renamed = {tidy(old): tidy(new) for old, new in mapping.items()}
    wanted = {name: renamed.get(_among(name, renamed) or "", name) for name in detected}
    if not declared:
        return wanted
    for old, new in renamed.items():
        if not _among(new, declared):
            raise AldetError(
                f"--class-map {old}={new} leads to no class of the labels. {suggest(new, declared)}"
            )
    return {name: found for name, new in wanted.items() if (found := _among(new, declared))}


def _among(name: str, names: Iterable[str]) -> str | None:
    """The same spelling counts first, since `a` and `A` may both be classes."""
    key = _caseless(name)
    alike = [each for each in names if _caseless(each) == key]
    return name if name in alike else next(iter(alike), None)


def _caseless(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


class Typo(NamedTuple):
    name: str
    meant: str

    def __str__(self) -> str:
        return f"the class {self.name!r} may be a typo for {self.meant!r}"


def likely_typos(lists: Sequence[ClassList]) -> list[Typo]:
    """Classes that are a letter, a space or a capital away from an earlier or commoner one.

    `lists` are those of each label file or round, the oldest first.
    """
    every = ClassList.merged(lists)
    arrival = {name: i for i, each in reversed(list(enumerate(lists))) for name in each.names}
    # Names are one slip apart if dropping at most a letter from each makes them equal.
    trusted: dict[str, list[str]] = defaultdict(list)
    typos = []
    for name in sorted(every.names, key=lambda name: (arrival[name], -every.boxes[name])):
        near = [each for key in _shortened(name) for each in trusted[key]]
        slips = [each for each in near if _is_slip(name, each, arrival[name] > arrival[each])]
        if slips:
            typos.append(Typo(name, slips[0]))
        else:
            for key in _shortened(name):
                trusted[key].append(name)
    return typos


def _words(name: str) -> list[str]:
    return re.split(r"[\s_.-]+", _caseless(name))


def _shortened(name: str) -> list[str]:
    letters = "".join(_words(name))
    return [letters, *(letters[:i] + letters[i + 1 :] for i in range(len(letters)))]


def _is_slip(name: str, meant: str, later: bool) -> bool:
    if re.findall(r"\d+", name) != re.findall(r"\d+", meant):
        return False  # class1 and class2
    if _shortened(name)[0] == _shortened(meant)[0]:
        return len(name) > 1
    differing = set(_words(name)) ^ set(_words(meant))
    longest = max(map(len, differing), default=0)
    return longest >= (SHORTEST_TYPO if later else SHORTEST_TYPO_IN_ONE_LIST)


@dataclass(frozen=True)
class ClassMap:
    names: list[str]
    target: dict[str, str]  # category -> one of `names`; other categories are left out
    ignored: set[str] = field(default_factory=set)  # categories that become ignore regions


def class_map(
    class_set: ClassSet, frames: Iterable[RawFrame], declared: Sequence[str] = ()
) -> ClassMap:
    """`declared` are the names of the data's ClassList. BDD100K's class sets have their own."""
    seen = {box.category: frame for frame in frames for box in frame.boxes}
    if class_set == "data":
        names = list(dict.fromkeys([*declared, *sorted(seen)]))
        return ClassMap(names, {name: name for name in names})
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
        if len(name) > 1 and (other := first.setdefault(_caseless(name).rstrip("."), name)) != name
    ]


def refuse_misspelt(names: list[str]) -> None:
    if found := misspelt(names):
        raise AldetError(f"Spell each class one way:{first_few(found)}")


def modern_name(category: str) -> str:
    return ALIASES.get(category.lower(), category.lower())
