"""Loading listed images: one scale for deep ones, and only the bytes that were listed."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from aldet.commands.inspect import inspect
from aldet.datasets.depth import on_one_scale
from aldet.datasets.pixels import image_record, load_image
from aldet.records.errors import AldetError
from tests.labelling.making import coco_file
from tests.making import picture


def listed(folder):
    return [image_record(f.stem, folder, f.name, (2, 1)) for f in sorted(folder.iterdir())]


def loaded(folder):
    (images,) = on_one_scale(listed(folder))
    return [load_image(folder, image, [2, 1])[0].tolist() for image in images]


def colour_png(path, values):
    """Pillow writes no 16-bit colour. `values` is (width, channels)."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    width, channels = values.shape
    header = struct.pack(">IIBBBBB", width, 1, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    row = zlib.compress(b"\0" + values.astype(">u2").tobytes())
    chunks = map(chunk, [b"IHDR" + header, b"IDAT" + row, b"IEND"])
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


def colour_tiff(path, values, order, deflate):
    row = values.astype(f"{order}u2").tobytes()
    row = zlib.compress(row) if deflate else row
    tags = {256: len(values), 257: 1, 258: 16, 259: 8 if deflate else 1, 262: 2, 273: 110}
    tags |= {277: 3, 279: len(row)}
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, v, 0) for tag, v in tags.items())
    header = {"<": b"II", ">": b"MM"}[order] + struct.pack(f"{order}HIH", 42, 8, len(tags))
    path.write_bytes(header + entries + bytes(4) + row)


@pytest.mark.parametrize(
    ("kind", "common", "tops", "level"),
    [
        (np.uint16, 800, (1023, 1024), 50),
        (np.int32, 0, (-1000, 1023), 126),
        (np.float32, 0.2, (0.5, 1), 51),
        (np.float32, 0.9, (0.95, 1.5), 153),
        (np.float32, 0.01, (0.02, 0.05), 51),
        (np.float32, 0.4, (np.nan, -3e38), 102),
    ],
)
def test_a_value_is_the_same_level_in_every_frame(tmp_path, kind, common, tops, level):
    for number, top in enumerate(tops):
        Image.fromarray(np.array([[common, top]], kind)).save(tmp_path / f"{number}.tif")
    assert [frame[0] for frame in loaded(tmp_path)] == [[level] * 3] * 2


def test_deep_colour_keeps_all_its_bits(tmp_path):
    values = np.array([[800, 100, 4095], [0, 2048, 16]])
    opaque = np.full((2, 1), 65535)
    colour_png(tmp_path / "a.png", values)
    colour_png(tmp_path / "b.png", np.hstack([values, opaque]))
    for number, layout in enumerate([("<", False), (">", False), ("<", True), (">", True)]):
        colour_tiff(tmp_path / f"c{number}.tif", values, *layout)
    colour_png(tmp_path / "grey.png", np.hstack([values[:, :1], opaque]))
    assert loaded(tmp_path) == [[[50, 6, 255], [0, 128, 1]]] * 6 + [[[50] * 3, [0] * 3]]


def test_groups_share_a_scale_that_leaves_8_bit_images_alone(tmp_path):
    for top in (1023, 1024):
        Image.fromarray(np.array([[800, top]], np.uint16)).save(tmp_path / f"{top}.png")
    picture(tmp_path / "plain.png")
    dim, bright, plain = listed(tmp_path)
    (shared, same), _ = on_one_scale([dim, plain], [bright])
    assert (shared.scale, same) == ((0, 4095), plain)
    assert shared.identity != dim.identity


def test_an_image_that_changed_since_it_was_listed_is_refused(tmp_path):
    picture(tmp_path / "a.png")
    (image,) = listed(tmp_path)
    picture(tmp_path / "a.png", seed=1)
    with pytest.raises(AldetError, match=r"a\.png has changed since it was listed"):
        load_image(tmp_path, image, [8, 8])


def test_inspect_draws_deep_images_on_one_scale(tmp_path):
    for name, top in [("dim.png", 1000), ("bright.png", 4000)]:
        levels = np.full((36, 64), 800, np.uint16)
        levels[0, 0] = top
        Image.fromarray(levels).save(tmp_path / name)
    labels = coco_file(tmp_path / "labels.json", {"dim.png": [], "bright.png": []}, {"car": 1})
    inspect(labels, [], tmp_path / "sheet.png")
    sheet = Image.open(tmp_path / "sheet.png")
    assert [sheet.getpixel((x, 150))[0] for x in (200, 600)] == [50, 50]
