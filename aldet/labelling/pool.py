"""The folder of unlabelled images."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from aldet.datasets.locate import IMAGE_SUFFIXES, walk
from aldet.datasets.pixels import UNREADABLE, checked_size, image_record
from aldet.datasets.raw import Notes
from aldet.records.errors import AldetError
from aldet.records.images import Image, ImageSet, Scale
from aldet.round.exclusions import UNREADABLE_REASON, Skip
from aldet.runtime.progress import track

MOST_CHECKED = 10_000  # of a larger pool, images are opened only when they are needed


@dataclass
class Pool:
    """An image's name is its path within the folder. Images are opened only when needed."""

    root: Path
    listed: dict[Path, str]  # every image, skipped or not
    paths: dict[str, Path]  # those still open to selection
    skipped: list[Skip] = field(default_factory=list)
    scale: Scale | None = None  # of the images of over 8 bits that have been opened
    _opened: dict[str, Image] = field(default_factory=dict)

    def skip(self, name: str, reason: str, detail: str = "") -> None:
        del self.paths[name]
        self.skipped.append(Skip(name, reason, detail))

    def widen_scale(self, scale: Scale | None) -> None:
        if scale:
            black, white = self.scale or scale
            self.scale = min(black, scale[0]), max(white, scale[1])

    def on_scale(self, images: ImageSet) -> ImageSet:
        scaled = [replace(i, scale=self.scale) if i.scale else i for i in images.images]
        return ImageSet(images.root, scaled)

    def open(self, name: str) -> Image:
        """Raises one of `UNREADABLE`."""
        self.widen_scale(self._record(name).scale)
        return self._record(name)

    def _record(self, name: str) -> Image:
        if name not in self._opened:
            self._opened[name] = image_record(name, self.root, name, checked_size(self.paths[name]))
        return self._opened[name]

    def unopened(self) -> ImageSet:
        """The names alone, with sizes of 0 and no digests."""
        return ImageSet(self.root, [Image(name, name, 0, 0, "") for name in self.paths])

    def readable(self) -> ImageSet:
        """Check every image, and skip those that fail."""

        def attempt(name: str) -> Image | Skip:
            try:
                return self._record(name)
            except UNREADABLE as error:
                return Skip(name, UNREADABLE_REASON, str(error))

        with ThreadPoolExecutor() as threads:
            results = list(track(threads.map(attempt, self.paths), "checking", len(self.paths)))
        for result in results:
            if isinstance(result, Skip):
                self.skip(result.image, result.reason, result.detail)
        if not self.paths:
            raise AldetError(f"No readable, unlabelled image is left in {self.root}. Add some.")
        return self.on_scale(ImageSet(self.root, [self.open(name) for name in self.paths]))


def list_pool(folder: Path, notes: Notes) -> Pool:
    if not folder.is_dir():
        raise AldetError(
            f"The pool {folder} is not a folder. Give the folder of unlabelled images."
        )
    root, paths, skipped = folder.resolve(), {}, []
    start = len(os.path.join(root, ""))  # noqa: PTH118 (slicing is ten times faster on a big pool)
    for path in walk(root):
        name = path.as_posix()[start:]
        if path.suffix.lower() not in IMAGE_SUFFIXES:
            notes.left_out["pool files that are not JPEG, PNG, BMP, WebP or TIFF"] += 1
        elif (printable := name.encode(errors="replace").decode()) != name:
            skipped.append(Skip(printable, UNREADABLE_REASON, "its name is not UTF-8"))
        else:
            paths[name] = path
    if not paths:
        raise AldetError(f"The pool {folder} holds no JPEG, PNG, BMP, WebP or TIFF image.")
    return Pool(
        root, {path: name for name, path in paths.items()}, dict(sorted(paths.items())), skipped
    )
