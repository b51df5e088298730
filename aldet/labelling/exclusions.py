"""Keeping what is paid for out of a batch, and moving lookalikes to the end of an order."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from aldet.datasets.pixels import UNREADABLE, file_digest
from aldet.labelling.batch import Batch, copy_names
from aldet.labelling.copies import Known, Seen, look_at
from aldet.labelling.lookalikes import signature
from aldet.labelling.pool import MOST_CHECKED, UNREADABLE_REASON, Pool, Skip
from aldet.runtime.progress import track

LABELLED, HANDED_OUT, DUPLICATE = "already labelled", "handed out earlier", "duplicate"
LOOKALIKE = "lookalike"


def exclude_paid_for(
    pool: Pool, labelled: list[Path], batches: dict[Path, Batch], resaved: bool
) -> Known:
    """Skip the pool's images that are labelled or handed out, and return all such images.

    They are of one data set with the pool, so its scale is widened to hold them.
    With `resaved`, so is an image of which a labelling tool has saved its own version.
    """
    real = {path.resolve() for path in labelled}
    for name in [name for name, path in pool.paths.items() if path in real]:
        pool.skip(name, LABELLED)
    known = Known()
    for image in _look_at_all([(path, path.name) for path in labelled], "labelled images"):
        known.add(image)
        pool.widen_scale(image.scale)
    for folder, batch in batches.items():
        pool.widen_scale(batch.scale)
        for image in _handed_out(folder, batch, real):
            known.add(image)
    suspects = [(pool.paths[name], name) for name in _suspects(pool, known)]
    for image in _look_at_all(suspects, "the pool"):
        with suppress(*UNREADABLE):
            original = known.original_of(image) or (known.saved_anew(image) if resaved else None)
            if original:
                pool.skip(image.name, original.reason, _full_name(original))
    return known


def lookalikes_last(
    pool: Pool, order: Iterable[str], known: Known, near: float, passed: list[Skip]
) -> Iterator[Seen]:
    """`order` without copies, and with each image that is `near` an earlier one at the end.

    Images are read only as they are asked for. Those passed over so far are added to `passed`,
    a lookalike with the reason LOOKALIKE. Each image that is yielded becomes `known`.
    """
    waiting: list[str] = []
    signatures: dict[str, bytes] = {}  # by digest, so that copies of a file are decoded once
    for names, too_near in ((order, near), (waiting, 0.0)):
        for name in names:
            path = pool.paths[name]
            try:
                digest = file_digest(path)
                if digest not in signatures:
                    signatures[digest] = signature(path)
                image = Seen(name, signatures[digest], digest, path, DUPLICATE)
                if original := known.original_of(image):
                    passed.append(Skip(name, original.reason, _full_name(original)))
                    continue
                if known.lookalikes.within(image.signature, too_near):
                    passed.append(Skip(name, LOOKALIKE))
                    waiting.append(name)
                    continue
                pool.open(name)
            except UNREADABLE as error:
                passed.append(Skip(name, UNREADABLE_REASON, str(error)))
                continue
            known.add(image)
            yield image


def _look_at_all(files: list[tuple[Path, str]], what: str) -> Iterator[Seen]:
    """Unreadable images are left for training and selection to report."""

    def attempt(file: tuple[Path, str]) -> Seen | None:
        with suppress(*UNREADABLE):
            return look_at(*file, LABELLED)
        return None

    with ThreadPoolExecutor() as threads:
        yield from filter(None, track(threads.map(attempt, files), f"reading {what}", len(files)))


def _handed_out(folder: Path, batch: Batch, labelled: set[Path]) -> Iterator[Seen]:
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
    if len(pool.paths) <= MOST_CHECKED:
        return list(pool.paths)
    sizes = {image.path.stat().st_size for image in known.images if image.path}
    suspects = []
    for name, path in pool.paths.items():
        with suppress(OSError):  # a broken link
            if known.namesakes(name) or path.stat().st_size in sizes:
                suspects.append(name)
    return suspects


def _full_name(image: Seen) -> str:
    return f"{image.batch}/{image.name}" if image.batch else image.name
