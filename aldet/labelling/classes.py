"""The classes of a round: those of the labels, --classes and earlier batches, without typos."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from aldet.datasets.classes import ClassList, Typo, likely_typos, match_classes
from aldet.datasets.raw import Notes, RawBox
from aldet.datasets.recognise import RawData, declared_classes
from aldet.labelling.batch import Batch
from aldet.labelling.labelled import labels_digest
from aldet.round.copies import name_before_upload


def settle_classes(
    rounds: list[RawData],
    batches: Sequence[Batch],
    class_map: Mapping[str, str],
    notes: Notes,
    named: ClassList | None = None,
) -> tuple[list[RawData], ClassList]:
    """The labels with their typos dealt with, and the one list of classes.

    `named` is from --classes. The list is empty if nothing is named, declared or labelled yet.
    """
    offered = _offered(rounds, batches, standing_classes(named, batches))
    lists = [each for each in (offered, *(data.classes for data in rounds)) if each.names]
    every = ClassList.merged(lists)
    declared = offered.names or [name for data in rounds[:1] for name, _ in data.notes.declared]
    for typo in likely_typos(lists):
        boxes = every.boxes[typo.name]
        # Two common classes of the first labels may simply be alike: male and female.
        common = typo.name in lists[0].names and 2 * boxes > every.boxes[typo.meant]
        merge = f"--class-map '{typo.name}={typo.meant}'"
        if typo.name in class_map:
            meant = match_classes([typo.name], every.names, class_map)[typo.name]
            if meant == typo.name:
                continue
            typo, ignore = Typo(typo.name, meant), False
        elif typo.name in declared or common:
            notes.assumed[f"class was kept, though {typo}. To merge them, give {merge}"] = 1
            continue
        elif match_classes([typo.name], [typo.meant], {}):
            notes.assumed[f"labels of {typo.name!r} were taken as {typo.meant!r}"] += boxes
            ignore = False
        else:
            keep = f"--class-map '{typo.name}={typo.name}'"
            notes.left_out[f"class, as {typo}. Give {merge} if so, or else {keep}"] = 1
            ignore = True
        rounds = [_corrected(data, typo, ignore) for data in rounds]
        offered = replace(offered, names=[name for name in offered.names if name != typo.name])
    every = ClassList.merged([offered, declared_classes(rounds)])
    return rounds, replace(every, ids={n: every.ids[n] for n in every.names if n in every.ids})


def standing_classes(named: ClassList | None, batches: Sequence[Batch]) -> ClassList:
    """Those of --classes, or else of the last round that had any: the one with the most labels."""
    if named and named.names:
        return named
    having = [batch for batch in reversed(batches) if batch.named_classes]
    if not having:
        return ClassList.of([], [])
    last = max(having, key=lambda batch: len(batch.labels))
    return ClassList.of([(name, last.class_ids.get(name)) for name in last.named_classes], [])


def as_labels(classes: ClassList) -> list[RawData]:
    """The list as labels without images, for `read_detections` to match a detector's names to."""
    declared = [(name, classes.ids.get(name)) for name in classes.names]
    return [RawData("classes", [], Notes(declared=declared))] if declared else []


def _offered(rounds: list[RawData], batches: Sequence[Batch], named: ClassList) -> ClassList:
    """The named classes and what earlier batches offered, unless the labels have their own list.

    That list replaces the batches', and comes before the named classes.
    """
    declaring = [data for data in rounds if data.notes.declared]
    own = [data for data in declaring if not any(_is_export(data, batch) for batch in batches)]
    if own:
        batches = []
    if declaring or not rounds:  # a batch made without labels has only a detector's classes
        batches = [batch for batch in batches if batch.labels]
    pairs = [pair for data in own[:1] for pair in data.notes.declared] if named.names else []
    pairs += [(name, named.ids.get(name)) for name in named.names]
    for batch in batches:  # a class that is no longer named stays only if the labels have it
        pairs += [
            (n, batch.class_ids.get(n)) for n in batch.classes if n not in batch.named_classes
        ]
    used = [name for data in rounds[:1] for name in data.classes.names]
    spelt = match_classes([name for name, _ in pairs], used, {})  # the labels' spelling counts
    return ClassList.of([(spelt.get(name, name), number) for name, number in pairs], [])


def _is_export(data: RawData, batch: Batch) -> bool:
    handed_out = {name_before_upload(pick.image) for pick in batch.picks}
    within = all(name_before_upload(frame.name) in handed_out for frame in data.frames)
    return within and labels_digest(data) not in batch.labels


def _corrected(data: RawData, typo: Typo, ignore: bool) -> RawData:
    """With `ignore` its boxes become ignore regions, so that they are not learnt as background."""

    def corrected(box: RawBox) -> RawBox:
        if box.category != typo.name:
            return box
        return box._replace(category=typo.meant, crowd=box.crowd or ignore)

    frames = [replace(frame, boxes=list(map(corrected, frame.boxes))) for frame in data.frames]
    declared = [pair for pair in data.notes.declared if pair[0] != typo.name]
    return replace(data, frames=frames, notes=replace(data.notes, declared=declared))
