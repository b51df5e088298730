"""Keeping the images that are labelled or handed out from being selected again."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from aldet.datasets.frames import moment_named
from aldet.datasets.pixels import UNREADABLE, file_digest
from aldet.labelling.batch import Batch, copy_names
from aldet.labelling.pool import MOST_CHECKED, Pool
from aldet.labelling.spreading import nearest
from aldet.round.copies import Known, Seen
from aldet.round.exclusions import HANDED_OUT, LABELLED, look_at_all

NEIGHBOUR = "close in time to an earlier frame"


def exclude_known(
    pool: Pool,
    labelled: list[Path],
    batches: dict[Path, Batch],
    resaved: bool,
    again: Container[tuple[str, bytes]] = (),
) -> Known:
    """Skip the pool's images that are labelled or handed out, and return all such images.

    With `resaved`, also skip an image of which a labelling tool has saved its own version.
    The pool's scale is widened to hold the known images, since they are of the same data set.
    `again` are the names and signatures of the images that may be handed out once more.
    """
    real = {path.resolve() for path in labelled}
    for name in [name for name, path in pool.paths.items() if path in real]:
        pool.skip(name, LABELLED)
    known = Known()
    for image in look_at_all([(path, path.name) for path in labelled], "labelled images"):
        known.add(image)
        pool.widen_scale(image.scale)
    for folder, batch in batches.items():
        pool.widen_scale(batch.scale)
        for image in handed_out(folder, batch, real):
            if (image.name, image.signature) not in again:
                known.add(image)
    suspects = [(pool.paths[name], name) for name in _suspects(pool, known)]
    for image in look_at_all(suspects, "the pool"):
        with suppress(*UNREADABLE):
            original = known.original_of(image) or (known.saved_anew(image) if resaved else None)
            if original:
                pool.skip(image.name, original.reason, original.full_name)
    return known


def exclude_frames(pool: Pool, known: Known, labelled: Iterable[str], gap: float) -> None:
    """Skip the frames that are labelled or handed out, and those within `gap` seconds of one.

    A frame is known by its name, which holds its video's digest and its time, or by its bytes.
    `labelled` are the names in the labels, whose images may be lost.
    """
    if not pool.frames:
        return
    named = [(name, LABELLED) for name in labelled]
    named += [(image.full_name, image.reason) for image in known.images]
    earlier: dict[str, dict[float, tuple[str, str]]] = defaultdict(dict)  # by clip and time
    for name, reason in named:
        if moment := moment_named(name):
            earlier[moment[0]].setdefault(round(moment[1], 3), (name, reason))
    for frame in pool.frames.values():
        if same := known.by_digest.get(frame.digest):
            earlier[frame.clip].setdefault(frame.seconds, (same.full_name, same.reason))
    times = {clip: sorted(moments) for clip, moments in earlier.items()}
    for frame in pool.frames.values():
        time = nearest(times.get(frame.clip, []), frame.seconds)
        if abs(time - frame.seconds) <= gap:
            name, reason = earlier[frame.clip][time]
            pool.skip(frame.id, reason if time == frame.seconds else NEIGHBOUR, name)


def handed_out(folder: Path, batch: Batch, labelled: set[Path]) -> Iterator[Seen]:
    for pick, name in zip(batch.picks, copy_names(batch), strict=True):
        copy = folder / "images" / name
        kept, digest = copy.is_file(), pick.digest
        if not digest and kept and name == pick.image:  # older batches state no digest
            digest = file_digest(copy)
        reason = LABELLED if copy.resolve() in labelled else HANDED_OUT
        yield Seen(pick.image, pick.signature, digest, copy if kept else None, reason, folder.name)


def _suspects(pool: Pool, known: Known) -> list[str]:
    """Of a large pool, those that share a name or a file size. The rest wait for their turn."""
    if not known.images:
        return []
    files = {name: path for name, path in pool.paths.items() if name not in pool.frames}
    if len(files) <= MOST_CHECKED:
        return list(files)
    sizes = {image.path.stat().st_size for image in known.images if image.path}
    suspects = []
    for name, path in files.items():
        with suppress(OSError):  # a broken link
            if known.namesakes(name) or path.stat().st_size in sizes:
                suspects.append(name)
    return suspects
