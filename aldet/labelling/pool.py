"""The unlabelled images and videos."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from aldet.datasets.frames import VIDEO_SUFFIXES, Frame
from aldet.datasets.locate import IMAGE_SUFFIXES, walk
from aldet.datasets.pixels import UNREADABLE, checked_size, image_record
from aldet.labelling.clips import list_frames
from aldet.labelling.notes import LiveNotes
from aldet.records.errors import AldetError, first_few
from aldet.records.images import Image, ImageSet, Scale
from aldet.round.copies import Seen
from aldet.round.exclusions import DUPLICATE, UNREADABLE_REASON, Skip
from aldet.runtime.progress import track
from aldet.runtime.store import Store

MOST_CHECKED = 10_000  # of a larger pool, images are opened only when they are needed
MOST_FPS = 1000  # frames are named by the millisecond


@dataclass
class Pool:
    """An image's name is its path within the folder. Images are opened only when needed.

    A video's frames count as images, under the names and paths that they would have beside it.
    """

    root: Path
    listed: dict[Path, str]  # every image, skipped or not
    paths: dict[str, Path]  # those still open to selection
    skipped: list[Skip] = field(default_factory=list)
    scale: Scale | None = None  # of the images of over 8 bits that have been opened
    frames: dict[str, Frame] = field(default_factory=dict)  # of all videos, skipped or not
    seen_frames: dict[str, Seen] = field(default_factory=dict)  # the same, to compare with others
    _opened: dict[str, Image] = field(default_factory=dict)

    def skip(self, name: str, reason: str, detail: str = "") -> None:
        del self.paths[name]
        self.skipped.append(Skip(name, reason, detail))

    def add_frame(self, frame: Frame, signature: bytes) -> None:
        name = frame.id
        if name not in self.paths:  # or else it has been saved there, and that file stands for it
            self.paths[name] = path = self.root / name
            self.listed[path] = name
            self.frames[name] = self._opened[name] = frame
            self.seen_frames[name] = Seen(name, signature, frame.digest, None, DUPLICATE)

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

    def digest_or_name(self, name: str) -> str:
        """What later rounds can know an image by, without its being opened now."""
        return self._opened[name].digest if name in self._opened else name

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

        files = [name for name in self.paths if name not in self.frames]
        with ThreadPoolExecutor() as threads:
            results = list(track(threads.map(attempt, files), "checking images", len(files)))
        for result in results:
            if isinstance(result, Skip):
                self.skip(result.image, result.reason, result.detail)
        if not self.paths:
            raise AldetError(f"No readable, unlabelled image is left in {self.root}. Add some.")
        return self.on_scale(ImageSet(self.root, [self.open(name) for name in self.paths]))


def list_pool(place: Path, fps: float, notes: LiveNotes) -> Pool:
    """`place` is a folder, or one video."""
    if not 0 < fps <= MOST_FPS:
        raise AldetError(f"--fps is {fps:g}. Give a rate above 0, up to {MOST_FPS}.")
    if place.is_dir():
        root = place.resolve()
        files = walk(root)
    elif place.is_file() and place.suffix.lower() in VIDEO_SUFFIXES:
        root = place.parent.resolve()
        files = iter([root / place.name])
    else:
        raise AldetError(
            f"The pool {place} is not a folder or a video. Give the folder of unlabelled images "
            "and videos."
        )
    paths, videos, skipped = {}, [], []
    start = len(os.path.join(root, ""))  # noqa: PTH118 (slicing is ten times faster on a big pool)
    for path in files:
        name, suffix = path.as_posix()[start:], path.suffix.lower()
        if suffix not in IMAGE_SUFFIXES and suffix not in VIDEO_SUFFIXES:
            notes.left_out["pool files that are not JPEG, PNG, BMP, WebP, TIFF or video"] += 1
        elif (printable := name.encode(errors="replace").decode()) != name:
            skipped.append(Skip(printable, UNREADABLE_REASON, "its name is not UTF-8"))
        elif suffix in VIDEO_SUFFIXES:
            videos.append(name)
        else:
            paths[name] = path
    listed = {path: name for name, path in paths.items()}
    pool = Pool(root, listed, dict(sorted(paths.items())), skipped)
    notes.tell()
    if videos:
        _add_videos(pool, sorted(videos), fps, notes)
    if not pool.paths:
        faults = first_few([f"{skip.image}: {skip.detail}" for skip in skipped]) if skipped else ""
        raise AldetError(
            f"The pool {place} holds no JPEG, PNG, BMP, WebP or TIFF image, and no readable "
            f"video.{faults}"
        )
    return pool


def _add_videos(pool: Pool, videos: list[str], fps: float, notes: LiveNotes) -> None:
    store = Store()
    first_of: dict[str, str] = {}  # by clip
    for number, video in enumerate(videos, 1):
        progress = f"decoding video {number:,} of {len(videos):,}"
        try:
            frames = list_frames(pool.root, video, fps, store, progress)
        except UNREADABLE as error:
            pool.skipped.append(Skip(video, UNREADABLE_REASON, str(error)))
            notes.tell(f"Skipped the video {video!r}: {error}")
            continue
        if (first := first_of.setdefault(frames[0][0].clip, video)) != video:
            pool.skipped.append(Skip(video, DUPLICATE, first))
            continue
        for frame, signature in frames:
            pool.add_frame(frame, signature)
    source = f"{len(first_of):,} videos" if len(first_of) > 1 else "1 video"
    notes.assumed[f"frames were sampled from {source}, at {fps:g} a second"] = len(pool.frames)
    notes.tell()
