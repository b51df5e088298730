"""Listing a video's frames. The list is stored, so that later rounds need not decode it again."""

import hashlib
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import msgspec

from aldet.datasets.frames import Frame, as_jpeg, frame_name
from aldet.round.lookalikes import picture_signature
from aldet.runtime.digests import code_digest, digest
from aldet.runtime.progress import track
from aldet.runtime.store import Store

CODE = ["datasets/video.py", "datasets/frames.py", "labelling/clips.py", "round/lookalikes.py"]

_Sample = tuple[float, int, int, str, bytes]  # seconds, width, height, digest and signature


def list_frames(
    root: Path, video: str, fps: float, store: Store, progress: str
) -> list[tuple[Frame, bytes]]:
    """Each sampled frame with its signature. Raises one of `UNREADABLE`."""
    path = root / video
    if not path.is_file():  # reading a pipe would never end
        raise ValueError("it is no regular file")
    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    key = digest(content, repr(float(fps)), code_digest(CODE), version("av"), version("pillow"))
    found = _stored(store.use(key))
    if not found:
        found = _decoded(path, fps, progress)
        store.write(key, msgspec.msgpack.encode(found))
    clip, frames = content[:8], []
    for seconds, width, height, of_jpeg, signature in found:
        name = frame_name(video, clip, seconds)
        frame = Frame(name, video, width, height, of_jpeg, clip=clip, seconds=seconds, fps=fps)
        frames.append((frame, signature))
    return frames


def _stored(file: Path) -> list[_Sample]:
    with suppress(OSError, msgspec.DecodeError):  # it is missing, or a power cut left it cut off
        return msgspec.msgpack.decode(file.read_bytes(), type=list[_Sample])
    return []


def _decoded(path: Path, fps: float, progress: str) -> list[_Sample]:
    from aldet.datasets.video import samples  # PyAV is slow to import

    found = [
        (seconds, *picture.size, as_jpeg(picture)[1], picture_signature(picture))
        for seconds, picture in track(samples(path, fps), progress, 0, "frame")
    ]
    if not found:
        raise ValueError("it has no frames")
    return found
