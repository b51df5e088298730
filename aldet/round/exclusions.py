"""Keeping copies out of a batch, and moving lookalikes to the end of an order."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from aldet.datasets.pixels import UNREADABLE, file_digest
from aldet.round.copies import Known, Seen, look_at
from aldet.round.lookalikes import signature
from aldet.runtime.progress import track

LABELLED, HANDED_OUT, DUPLICATE = "already labelled", "handed out earlier", "duplicate"
LOOKALIKE, UNREADABLE_REASON = "lookalike", "unreadable"


@dataclass(frozen=True)
class Skip:
    image: str
    reason: str
    detail: str = ""  # the error, or the image that this one repeats


def lookalikes_last(
    order: Iterable[str],
    paths: Mapping[str, Path],
    known: Known,
    near: float,
    passed: list[Skip],
    check: Callable[[str], object] | None = None,
    frames: Mapping[str, Seen] = {},
) -> Iterator[Seen]:
    """`order` without copies, and with each image that is `near` an earlier one at the end.

    Images are read only as they are asked for. Those passed over so far are added to `passed`,
    a lookalike with the reason LOOKALIKE. Each image that is yielded becomes `known`, unless
    `check` finds it unreadable. `frames` are those of videos, which have no file to read.
    """
    waiting: list[str] = []
    signatures: dict[str, bytes] = {}  # by digest, so that copies of a file are decoded once

    def read(name: str) -> Seen:
        digest = file_digest(paths[name])
        if digest not in signatures:
            signatures[digest] = signature(paths[name])
        return Seen(name, signatures[digest], digest, paths[name], DUPLICATE)

    for names, too_near in ((order, near), (waiting, 0.0)):
        for name in names:
            try:
                image = frames.get(name) or read(name)
                if original := known.original_of(image):
                    passed.append(Skip(name, original.reason, original.full_name))
                    continue
                if known.lookalikes.within(image.signature, too_near):
                    passed.append(Skip(name, LOOKALIKE))
                    waiting.append(name)
                    continue
                if check:
                    check(name)
            except UNREADABLE as error:
                passed.append(Skip(name, UNREADABLE_REASON, str(error)))
                continue
            known.add(image)
            yield image


def look_at_all(files: list[tuple[Path, str]], what: str) -> Iterator[Seen]:
    """Unreadable images are left for training and selection to report."""

    def attempt(file: tuple[Path, str]) -> Seen | None:
        with suppress(*UNREADABLE):
            return look_at(*file, LABELLED)
        return None

    with ThreadPoolExecutor() as threads:
        yield from filter(None, track(threads.map(attempt, files), f"reading {what}", len(files)))
