"""Checking labelled frames against their images."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from aldet.datasets.depth import on_one_scale
from aldet.datasets.pixels import UNREADABLE, checked_size, image_record
from aldet.datasets.raw import RawFrame
from aldet.datasets.table import image_ids
from aldet.records.errors import AldetError, first_few
from aldet.records.images import Image
from aldet.runtime.progress import track


@dataclass(frozen=True)
class Fault:
    frame: RawFrame
    message: str


def examine(frames: list[RawFrame], decode: bool = True) -> list[RawFrame | Fault]:
    """Each frame with its real size and its corners in pixels, or what is wrong with it."""
    with ThreadPoolExecutor() as threads:
        checks = threads.map(lambda frame: _examine(frame, decode), frames)
        return list(track(checks, "checking images", len(frames)))


def validated(frames: list[RawFrame], what: str) -> list[RawFrame]:
    results = examine(frames)
    if faults := [result.message for result in results if isinstance(result, Fault)]:
        raise AldetError(
            f"{len(faults):,} of {what} images cannot be used:{first_few(faults)}\n"
            "Restore these images, or remove them from the labels."
        )
    return [result for result in results if isinstance(result, RawFrame)]


def repeats(frames: list[RawFrame]) -> list[str]:
    """An image listed twice could be tested on after being trained on."""
    seen: dict[Path | tuple[str, str | None], RawFrame] = {}
    return [
        f"{frame.name} is listed twice, for {_where(first)} and for {_where(frame)}"
        for frame in frames
        if (first := seen.setdefault(frame.path or (frame.name, frame.split), frame)) is not frame
    ]


def refuse_repeats(frames: list[RawFrame]) -> None:
    if found := repeats(frames):
        raise AldetError(f"Remove one entry of each of these images:{first_few(found)}")


def describe(frames: list[RawFrame], root: Path) -> list[Image]:
    """The label-free records of frames that have been examined, on one scale."""

    def record(name: str, frame: RawFrame) -> Image:
        assert frame.path and frame.size
        if not frame.path.is_relative_to(root):
            raise AldetError(
                f"{frame.path} lies outside data.path, where DVC would not see it change. Set "
                "data.path to a folder that holds images and labels, and data.labels to the labels."
            )
        try:
            return image_record(name, root, frame.path.relative_to(root).as_posix(), frame.size)
        except UNREADABLE as error:
            raise AldetError(f"{frame.path} cannot be read ({error}).") from error

    with ThreadPoolExecutor() as threads:
        (images,) = on_one_scale(list(threads.map(record, image_ids(frames), frames)))
    return images


def _where(frame: RawFrame) -> str:
    return f"{frame.split} in {frame.source}" if frame.split else str(frame.source)


def _examine(frame: RawFrame, decode: bool) -> RawFrame | Fault:
    if frame.path is None:
        return Fault(frame, f"{frame.name} is missing, though {frame.source} labels it")
    try:
        size = checked_size(frame.path, decode)
    except UNREADABLE as error:
        return Fault(frame, f"{frame.path} is broken ({error})")
    if frame.size and frame.size != size:
        drawn = f"{frame.source} was drawn on {frame.size[0]}x{frame.size[1]}"
        return Fault(frame, f"{frame.path} is {size[0]}x{size[1]} when upright, but {drawn}")
    return frame.sized(size)
