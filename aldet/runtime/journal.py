"""Each image's values, kept on disk as they come, so that an interruption loses only the last."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from aldet.records.files import replacing
from aldet.runtime.progress import track

Values = list[NDArray[Any]]  # of one image

SAVE_AFTER = 2  # seconds


class _Page(msgspec.Struct):
    seconds: float
    images: list[tuple[int, list[tuple[str, tuple[int, ...], bytes]]]]  # type, shape and content


@dataclass(frozen=True)
class Journal:
    """Its pages hold whole batches. Processes that share it write different pages."""

    folder: Path

    def missing(self, batches: list[list[int]]) -> list[list[int]]:
        done = {index for page in self._pages() for index, _ in page.images}
        if done:
            print(f"Resuming after {len(done):,} images", flush=True)
        return [batch for batch in batches if batch[0] not in done]

    def record(
        self, batches: list[list[int]], values: Iterator[Values], quiet: bool, doing: str = ""
    ) -> None:
        """`values` are those of the batches' images, in order. `doing` names the progress bar."""
        values = values if quiet else track(values, doing, sum(map(len, batches)))
        images, began = [], time.perf_counter()
        for batch in batches:
            for index, arrays in zip(batch, values, strict=False):
                images.append((index, [(a.dtype.str, a.shape, a.tobytes()) for a in arrays]))
            seconds = time.perf_counter() - began
            if seconds > SAVE_AFTER or batch is batches[-1]:
                with replacing(self.folder / f"{images[0][0]}.page") as scratch:
                    scratch.write_bytes(msgspec.msgpack.encode(_Page(seconds, images)))
                images, began = [], time.perf_counter()

    def whole(self, count: int) -> tuple[list[Values], float]:
        """The values of all `count` images, and the seconds that they took."""
        found, seconds = [], 0.0
        for page in self._pages():
            seconds += page.seconds
            found += [
                (index, [np.frombuffer(data, kind).reshape(shape) for kind, shape, data in arrays])
                for index, arrays in page.images
            ]
        found.sort(key=lambda each: each[0])
        assert [index for index, _ in found] == list(range(count)), "an image is lost or repeated"
        return [values for _, values in found], seconds

    def _pages(self) -> Iterator[_Page]:
        for path in self.folder.glob("[0-9]*.page"):
            try:
                yield msgspec.msgpack.decode(path.read_bytes(), type=_Page)
            except msgspec.DecodeError:  # after a power cut; its images are simply read again
                path.unlink()
