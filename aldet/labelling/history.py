"""The labels so far, set against the batches: what came back, and what is held out."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from aldet.datasets.classes import ClassList
from aldet.datasets.examine import Fault, examine
from aldet.datasets.pixels import UNREADABLE, file_digest
from aldet.datasets.raw import Notes, RawFrame
from aldet.datasets.recognise import RawData
from aldet.labelling.batch import Batch, Pick, copy_names
from aldet.labelling.classes import settle_classes
from aldet.labelling.exclusions import handed_out
from aldet.labelling.labelled import labels_digest, read_rounds, training_frames
from aldet.records.errors import AldetError
from aldet.round.copies import Known, look_at

MOST_JUDGED = 500  # held-out images. More would cost more time than they add certainty.

Frames = dict[str, RawFrame]  # by the digest of the pool's file; their corners are in pixels


@dataclass(frozen=True)
class History:
    batches: dict[Path, Batch]  # the earliest first
    rounds: list[RawData]  # all of --labels
    val: list[RawData]  # all of --val
    training: list[RawData]  # --labels with only the images that may be trained on
    trained_on: list[str]  # those images' digests
    boxes: int  # in them
    unchosen: list[RawFrame]  # the labelled images that no strategy chose, as they were read
    returned: Frames  # the batches' images that have labels
    held_out: Frames  # those that models are judged on
    own_held_out: int  # how many images the user has set aside

    @classmethod
    def of(
        cls, batches: dict[Path, Batch], rounds: list[RawData], val: list[RawData], notes: Notes
    ) -> History:
        """Of two labellings of an image, the later counts. Once held out, it stays so."""
        frames = [frame for data in rounds + val for frame in data.frames]
        picks = {key_of(f, p): (batch, p) for f, batch in batches.items() for p in batch.picks}
        keys = frame_keys(rounds + val, batches)
        key = dict(zip(map(id, frames), keys, strict=True))
        latest = dict(zip(keys, frames, strict=True))
        usable = set(map(id, training_frames(rounds)))
        own = {key[id(frame)] for frame in frames if id(frame) not in usable}
        aside = own | {each for each, (_, pick) in picks.items() if pick.held_out}
        by_strategy = {k for k, (b, p) in picks.items() if b.method != "random" and not p.held_out}
        training = [
            replace(data, frames=[frame for frame in data.frames if key[id(frame)] not in aside])
            for data in rounds
        ]
        notes.left_out["held-out images, from training"] = len(aside & latest.keys())

        judged = sorted(aside & latest.keys() - by_strategy)[:MOST_JUDGED]
        wanted = list(dict.fromkeys([*judged, *(each for each in picks if each in latest)]))
        checked = zip(wanted, examine([latest[each] for each in wanted], decode=False), strict=True)
        sound = {each: frame for each, frame in checked if not isinstance(frame, Fault)}
        held_out = {each: sound[each] for each in judged if each in sound}
        unusable = "held-out images that are missing, broken or not of their labels' size"
        notes.left_out[unusable] = len(judged) - len(held_out)
        returned = {
            each: sound.get(each) or frame.sized(frame.size or (pick.width, pick.height))
            for each, (_, pick) in picks.items()
            if (frame := latest.get(each))
        }
        unchosen = [frame for each, frame in latest.items() if each not in by_strategy]
        trained_on = [each for each in latest if each not in aside]
        own -= by_strategy
        boxes = sum(len(latest[each].boxes) for each in trained_on)
        return cls(
            batches,
            rounds,
            val,
            training,
            trained_on,
            boxes,
            unchosen,
            returned,
            held_out,
            len(own),
        )

    def picks(self, folder: Path) -> dict[str, Pick]:
        """A batch's images by their digests, but for those that a later one offered again."""
        own = {key_of(folder, pick): pick for pick in self.batches[folder].picks}
        folders = list(self.batches)
        for later in folders[folders.index(folder) + 1 :]:
            for pick in self.batches[later].picks:
                own.pop(pick.digest, None)
        return own

    def outstanding(self, folder: Path) -> list[Pick]:
        """The images that a batch handed out, and that have no labels."""
        return [pick for key, pick in self.picks(folder).items() if key not in self.returned]

    def to_repeat(self, folders: list[Path]) -> list[Pick]:
        """The outstanding images of the batches that --again names."""
        batches = {folder.resolve(): folder for folder in self.batches}
        for folder in folders:
            if folder.resolve() not in batches:
                raise AldetError(f"--again {folder} is not an earlier batch. Give one's folder.")
        return [pick for each in folders for pick in self.outstanding(batches[each.resolve()])]

    @property
    def set_aside(self) -> list[Pick]:
        """The images that the batches held out, labelled or not."""
        return [pick for batch in self.batches.values() for pick in batch.picks if pick.held_out]


def read_history(
    batches: dict[Path, Batch],
    labels: list[Path],
    val: list[Path],
    image_folders: list[Path],
    pool: Path,
    class_map: Mapping[str, str],
    named: ClassList,
    notes: Notes,
) -> tuple[History, ClassList]:
    """With the one list of classes."""
    files = read_rounds(labels + val, image_folders, batches, pool, notes)
    files, declared = settle_classes(files, list(batches.values()), class_map, notes, named)
    return History.of(batches, files[: len(labels)], files[len(labels) :], notes), declared


def key_of(folder: Path, pick: Pick) -> str:
    """Its digest. Older batches state none, so their copy's serves, or else its place."""
    if pick.digest:
        return pick.digest
    copy = folder / "images" / pick.image
    return file_digest(copy) if copy.is_file() else str(copy)


def frame_keys(files: list[RawData], batches: dict[Path, Batch]) -> list[str]:
    """The key of the pick that each frame labels, or else its own file's digest."""
    known, of_seen, of_copy = Known(), {}, {}
    for folder, batch in batches.items():
        rows = zip(batch.picks, copy_names(batch), handed_out(folder, batch, set()), strict=True)
        for pick, name, seen in rows:
            known.add(seen)
            of_seen[seen.batch, seen.name] = key = key_of(folder, pick)
            of_copy[folder / "images" / name] = key
    frames = [frame for data in files for frame in data.frames]
    keys = [of_copy.get(frame.path or Path()) or own_digest(frame) for frame in frames]
    handed = set(of_seen.values())
    if handed <= set(keys):
        return keys
    # A labelling tool may have converted, resized or compressed the others. They are not among
    # the labels that all batches started from, which may be many.
    start = set.intersection(*(set(batch.labels) for batch in batches.values()))
    later = {id(f) for data in files if labels_digest(data) not in start for f in data.frames}
    for index, frame in enumerate(frames):
        if frame.path and id(frame) in later and keys[index] not in handed:
            with suppress(*UNREADABLE):
                image = look_at(frame.path, frame.name)
                if same := known.original_of(image) or known.saved_anew(image):
                    keys[index] = of_seen[same.batch, same.name]
    return keys


def own_digest(frame: RawFrame) -> str:
    if frame.digests:
        return frame.digests[0]
    with suppress(OSError):
        if frame.path:
            return file_digest(frame.path)
    return f"{frame.source}/{frame.name}"
