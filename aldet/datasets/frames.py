"""A video's frames as images. Each is a JPEG that is made in memory whenever it is needed.

So a model sees the very bytes that the annotator gets, and a frame's stored features also serve
its labelled copy.
"""

import hashlib
import io
import re
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from PIL import Image as Pillow

from aldet.datasets.locate import stem
from aldet.records.errors import AldetError
from aldet.records.images import Image

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts"),
    *(".mpg", ".mpeg", ".wmv", ".asf", ".flv", ".ogv", ".mxf"),
}
LONGEST_STEM = 200  # bytes of a video's name that fit into a frame's
NAME_END = re.compile(r"([0-9a-f]{8})[\W_](\d+)h(\d\d)m(\d\d)s(\d{3})", re.IGNORECASE)

RECENT = 32  # frames that are kept, since up to as many threads ask for them out of order
OPEN_VIDEOS = 2  # likewise, where one video ends and the next begins
FAR = 10  # seconds ahead, from which seeking is cheaper than decoding on


@dataclass(frozen=True, kw_only=True)
class Frame(Image):
    """Its `id` is the name that it is written under, and its `file` is the video."""

    clip: str  # the start of the video's digest
    seconds: float
    fps: float  # at which it was sampled

    def read(self, root: Path) -> bytes:
        return _READER.read(root / self.file, self)


def frame_name(video: str, clip: str, seconds: float) -> str:
    """Such as day1/drive_3fa9c1d2_00h01m02s500.jpg. Cameras reuse names, hence the digest."""
    path = PurePosixPath(video)
    start = path.stem.encode()[:LONGEST_STEM].decode(errors="ignore")
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    time = (
        f"{minutes // 60:02}h{minutes % 60:02}m{milliseconds // 1000:02}s{milliseconds % 1000:03}"
    )
    return str(path.with_name(f"{start}_{clip}_{time}.jpg"))


def moment_named(name: str) -> tuple[str, float] | None:
    """The clip and the seconds in a frame's name, whatever a labelling tool has put around it."""
    if not (found := NAME_END.findall(stem(name))):
        return None
    clip, *time = found[-1]
    hours, minutes, seconds, milliseconds = map(int, time)
    return clip.lower(), 3600 * hours + 60 * minutes + seconds + milliseconds / 1000


def as_jpeg(picture: Pillow.Image) -> tuple[bytes, str]:
    """Also the digest that the file would have."""
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=95)
    return file.getvalue(), hashlib.sha256(file.getvalue()).hexdigest()[:16]


@dataclass
class _Pass:
    """A video that is being decoded."""

    source: tuple[Path, str, float]  # its path, clip and rate
    pictures: Iterator[tuple[float, Pillow.Image]]
    seconds: float  # how far it has come


@dataclass
class _Reader:
    """Decodes on from the last frame that was asked for, and seeks only for one that is far off."""

    passes: deque[_Pass] = field(default_factory=lambda: deque(maxlen=OPEN_VIDEOS))
    recent: dict[str, bytes] = field(default_factory=dict)  # by digest, the oldest first
    lock: threading.Lock = field(default_factory=threading.Lock)

    def read(self, path: Path, frame: Frame) -> bytes:
        from aldet.datasets.video import samples  # PyAV is slow to import

        source = path, frame.clip, frame.fps
        with self.lock:
            if frame.digest in self.recent:
                return self.recent[frame.digest]
            reach = FAR + 1 / frame.fps
            for each in reversed(self.passes):
                if each.source == source and 0 <= frame.seconds - each.seconds <= reach:
                    if content := self._go_to(each, frame):
                        return content
                    break
            # A container without an index may land too late, or between key frames.
            earlier = [frame.seconds - back for back in (0, FAR, 6 * FAR)]
            for start in [*(each for each in earlier if each > FAR), 0]:
                self.passes.append(_Pass(source, samples(path, frame.fps, start), start))
                if content := self._go_to(self.passes[-1], frame):
                    return content
        raise AldetError(f"{path} has changed since it was listed. Run the same command again.")

    def _go_to(self, video: _Pass, frame: Frame) -> bytes | None:
        with suppress(ValueError):  # a broken frame, as after a bad seek
            for video.seconds, picture in video.pictures:  # noqa: B020
                if video.seconds < frame.seconds - RECENT / frame.fps:
                    continue
                content, digest = as_jpeg(picture)
                self.recent[digest] = content
                if len(self.recent) > RECENT:
                    del self.recent[next(iter(self.recent))]
                if digest == frame.digest:
                    return content
                if video.seconds >= frame.seconds:
                    break
        return None


_READER = _Reader()


@contextmanager
def closing_videos() -> Iterator[None]:
    """Afterwards no video stays open, and no frame stays in memory."""
    try:
        yield
    finally:
        with _READER.lock:
            _READER.passes.clear()
            _READER.recent.clear()
