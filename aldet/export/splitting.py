"""Each image's split, such that an image stays in it when later rounds are added."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from aldet.datasets.raw import Notes
from aldet.datasets.siblings import Siblings, by_name, find_siblings, overlaps
from aldet.export.merging import Item
from aldet.records.boxes import Ints

DRAWN = "val images were drawn from the first labels, with clips and copies kept together"
ONE_CLIP = (
    "val images are the end of a clip, since the first labels have too few clips to spare one. "
    "They are easier than new footage would be"
)

FEW = 4  # more nearly identical pictures than this are a still camera's frames, and no copies

Splits = dict[int, str]  # for some of the items, by their index


def assign_splits(items: list[Item], share: float, notes: Notes) -> list[str]:
    """Val is the labels' own split and the held-out images. Without either, `share` is drawn."""
    frames = [item.frame for item in items]
    siblings = find_siblings(frames)
    stated = {i: frame.split for i, frame in enumerate(frames) if frame.split}
    # Tools call a whole export `train`, with the images that a round held out.
    aside = [i for i, item in enumerate(items) if item.origin.held_out]
    held_out = {i: "val" for i in aside if stated.get(i, "train") == "train"}
    stated = {i: split for i, split in stated.items() if i not in held_out}
    notes.assumed["val images were held out by their rounds"] = len(held_out)
    if share and not held_out and "val" not in stated.values():
        first = _first_labels(items)
        # Among the first labels alone, so that later rounds cannot join two of their groups.
        own = siblings if len(first) == len(items) else find_siblings([frames[i] for i in first])
        drawn = _drawn([items[i] for i in first], own, share, notes)
        # Nor does that name say anything about a val split drawn here.
        stated = {i: split for i, split in stated.items() if split == "test"}
        stated |= {i: "val" if n in drawn else "train" for n, i in enumerate(first)}
    # Other images follow their clip, or go to train if it is already divided. Held-out images
    # are spread over all clips, so only their copies follow them.
    copies = Counter(siblings.copies)
    by_clip = _followers(stated, siblings.groups, ("train", "test", "val"))
    by_copy = _followers(stated | held_out, siblings.copies, ("train", "test", "val"))
    by_copy = {i: split for i, split in by_copy.items() if copies[siblings.copies[i]] <= FEW}
    settled = by_clip | by_copy | held_out | stated
    splits = [settled.get(i, "train") for i in range(len(items))]
    placed = [replace(frame, split=split) for frame, split in zip(frames, splits, strict=True)]
    notes.assumed.update(overlaps(placed, siblings.groups))
    return splits


def _first_labels(items: list[Item]) -> list[int]:
    """The training images of the first label file. If it holds several rounds, of the first."""
    age = {i: (x.source, x.origin.round) for i, x in enumerate(items) if x.frame.split != "test"}
    oldest = min(age.values(), default=None)
    return [i for i in age if age[i] == oldest]


def _drawn(items: list[Item], siblings: Siblings, share: float, notes: Notes) -> set[int]:
    """Whole groups of siblings, in the order of their digests, which no name or seed changes."""
    if len(items) < 2:
        return set()
    frames, wanted = [item.frame for item in items], max(1, round(share * len(items)))
    members: dict[int, list[int]] = defaultdict(list)
    for index in by_name(frames):
        members[siblings.groups[index]].append(index)
    groups = sorted(members.values(), key=lambda group: min(items[i].digest for i in group))
    drawn: set[int] = set()
    # Groups that overshoot are taken only if the others give too few, and never beyond half.
    for enough, most in [(wanted, 1.25 * wanted), (wanted / 2, len(items) / 2)]:
        for group in groups:
            if len(drawn) < enough and len(drawn) + len(group) <= most:
                drawn.update(group)
    notes.assumed[DRAWN] = len(drawn)
    if len(drawn) >= wanted / 2:
        return drawn
    end = dict.fromkeys(max(groups, key=len)[len(drawn) - wanted :], "val")
    stretch = set(_followers(end, siblings.copies, ["val"]))
    if len(drawn | stretch) > len(items) / 2:  # a still camera's frames all look like copies
        stretch = set(end)
    notes.assumed[ONE_CLIP] = len(stretch)
    return drawn | stretch


def _followers(leaders: Splits, groups: Ints, preference: Sequence[str]) -> Splits:
    """For all that share a group with a leader: the first split of `preference` in that group."""
    split_of = {
        groups[i]: split for split in preference[::-1] for i in leaders if leaders[i] == split
    }
    return {i: split_of[group] for i, group in enumerate(groups) if group in split_of}
