"""Decoding a video, from start to end, into upright pictures at a given rate."""

import math
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import SideDataContainer
from PIL import Image

from aldet.datasets.pixels import MAX_PIXELS

# FFmpeg goes by a file's content, whatever its name. These containers hold their own frames,
# unlike playlists, and without a protocol nothing can be opened but the file that it is handed.
LOCAL_ONLY = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg,mxf",
    "protocol_whitelist": "none",
}
SLACK = 1.0  # seconds by which a sound file's clock may step back, or end before it says
USUAL_RATE = 25  # frames a second, if a file states none


class BrokenVideoError(ValueError):
    """Its text is the reason."""


def samples(path: Path, fps: float, start: float = 0) -> Iterator[tuple[float, Image.Image]]:
    """The first frame of each 1/`fps` seconds, with its time. Raises BrokenVideoError or OSError.

    Given a `start`, it begins at a key frame near that time: as a rule, the one before.
    """
    with path.open("rb") as file:
        try:
            container = av.open(file, "r", container_options=LOCAL_ONLY)
        except (av.FFmpegError, OSError) as error:  # it seeks before the start of an empty file
            raise BrokenVideoError("it is no video, or its header or index is damaged") from error
        with container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or not stream.codec_context:
                raise BrokenVideoError("it has no video track in a known codec")
            pixel_shape, last_slot = float(stream.sample_aspect_ratio or 1), -1
            for seconds, frame in _timed(container, stream, start):
                # Times are rounded to milliseconds, so 1/3 would fall just short of its slot.
                if (slot := math.floor((seconds + 0.001) * fps)) > last_slot:
                    last_slot = slot
                    yield seconds, _as_shown(frame, pixel_shape)


def _timed(
    container: InputContainer, stream: av.VideoStream, start: float
) -> Iterator[tuple[float, av.VideoFrame]]:
    """Every frame, with its seconds from the start of the track."""
    stream.codec_context.thread_type = "AUTO"
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    tick, step = float(stream.time_base or 1), 1 / float(stream.guessed_rate or USUAL_RATE)
    origin, seconds, reached = (stream.start_time or 0) * tick, -step, 0.0
    try:
        if start:
            container.seek(round((origin + start) / tick), stream=stream)
        for packet in container.demux():
            track = packet.stream
            assert track is not None
            # The stated length covers the sound too. A timecode track claims it all at once.
            if packet.pts is not None and packet.time_base and track.type != "data":
                end = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                reached = max(reached, end)
            if track.index != stream.index:
                continue
            for frame in stream.decode(packet):
                stated = seconds + step if frame.pts is None else frame.pts * tick - origin
                if stated < seconds - SLACK:  # recordings were joined, and the clock starts again
                    origin, stated = origin + stated - seconds - step, seconds + step
                if frame.is_corrupt:
                    raise BrokenVideoError(f"it is damaged at {max(stated, 0):.1f} s")
                seconds = stated
                yield round(max(seconds, 0.0), 3), frame
    except av.FFmpegError as error:
        reason = f"it breaks after {max(seconds, 0):.1f} s ({error.strerror})"
        raise BrokenVideoError(reason) from error
    length = (container.duration or 0) / av.time_base
    if reached + step < length - SLACK:
        raise BrokenVideoError(f"it is cut off after {reached:.1f} s of {length:.1f} s")


def _as_shown(frame: av.VideoFrame, pixel_shape: float) -> Image.Image:
    """With square pixels, and turned or mirrored as a player would."""
    picture = Image.fromarray(frame.to_ndarray(format="rgb24"))
    width = max(1, round(frame.width * pixel_shape))
    if width * frame.height > MAX_PIXELS:
        raise BrokenVideoError(f"its frames are over the limit of {MAX_PIXELS // 10**6} megapixels")
    picture = picture.resize((width, frame.height), Image.Resampling.BICUBIC)
    # `frame.side_data` would refer back to the frame, which then waits for the cycle collector.
    matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is None:
        return picture
    # It takes (x, y) to (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        picture, a, d = picture.transpose(Image.Transpose.TRANSPOSE), c, b
    if a < 0:
        picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    if d < 0:
        picture = picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    return picture
