"""The images that the scoring benchmarks run on."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

from aldet.datasets.locate import IMAGE_SUFFIXES, files_in
from aldet.datasets.pixels import checked_size, file_digest
from aldet.datasets.streets.write import write_streets
from aldet.records.images import Image, ImageSet


@contextmanager
def frames(given: Path | None, count: int) -> Iterator[ImageSet]:
    """The first images of a folder, repeated if it has too few; or else generated ones."""
    with tempfile.TemporaryDirectory() as scratch:
        if given is None:
            write_streets(Path(scratch), train=count, val=0, seed=0)
        folder = given or Path(scratch)
        files = islice(cycle(files_in(folder, IMAGE_SUFFIXES)), count)
        yield ImageSet(
            folder,
            [
                Image(f.stem, str(f.relative_to(folder)), *checked_size(f), file_digest(f))
                for f in files
            ],
        )
