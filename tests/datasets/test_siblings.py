"""No test image has a sibling in the pool, and unrelated photos are no siblings."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from aldet.datasets.frames import frame_name
from aldet.datasets.raw import Notes, RawFrame
from aldet.datasets.recognise import RawData, read_labels
from aldet.datasets.siblings import find_siblings, plain_names, split_overlaps
from aldet.datasets.splits import divide
from aldet.study.preset import preset_names, preset_settings
from tests.making import SHARED, needs_real_data

SETTINGS = preset_settings("custom", {"split": {"test": 12}}).split


def view(scene, left=0, zoom=1.0):
    """A camera's view of a wide landscape with coarse and fine detail."""
    rng = np.random.default_rng(scene)
    layers = [Image.fromarray(rng.integers(0, 255, (n, 8 * n, 3), np.uint8)) for n in (5, 24)]
    land = Image.blend(*(layer.resize((768, 96)) for layer in layers), 0.4)
    half = 48 / zoom
    return land.resize((96, 96), box=(left + 48 - half, 48 - half, left + 48 + half, 48 + half))


def fixed_camera(scene, step):
    image = view(scene)
    image.paste("red", (step * 37 % 80, step * 53 % 80, step * 37 % 80 + 14, step * 53 % 80 + 14))
    return image


MOTIONS = {
    "fixed": fixed_camera,
    "panning": lambda scene, step: view(scene, left=9 * step),
    "driving": lambda scene, step: view(scene, zoom=1.12**step),
}


def saved(folder, name, image, split=None):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return RawFrame(name, Path(), [], path=path, split=split)


def split_up(frames, settings=SETTINGS):
    splits = divide(data := RawData("", frames, Notes()), settings)
    index = {id(frame): number for number, frame in enumerate(frames)}
    pool, test = ([index[id(frame)] for frame in splits[name]] for name in ("pool", "test"))
    return np.array(pool), np.array(test), "\n".join(data.notes.lines())


@pytest.mark.parametrize("motion", MOTIONS)
@pytest.mark.parametrize(
    "name",
    [
        "drive{0}_{1:04}.jpg",
        "clip {0}/frame_{1}.jpg",
        "{2:06}.png",
        "v{0}-{1}_jpg.rf.a{2}.jpg",
        "frame{1}_cam{0}.jpg",
    ],
)
def test_the_frames_of_a_clip_stay_together(tmp_path, name, motion):
    frames = [
        saved(tmp_path, name.format(i // 12, i % 12, i), MOTIONS[motion](i // 12, i % 12))
        for i in range(60)
    ]
    pool, test, notes = split_up(frames)
    assert (len(pool), len(test)) == (48, 12)
    assert not set(pool // 12) & set(test // 12)
    assert "stay in one split with their siblings" in notes


@pytest.mark.parametrize("name", ["IMG_{0:04}.jpg", "{0:06}.jpg", "kind{1}_{0}.jpg", "rot_{0}.jpg"])
def test_photos_with_running_numbers_are_no_video(tmp_path, name):
    frames = [saved(tmp_path, name.format(i, i % 3), view(i)) for i in range(60)]
    assert len(set(find_siblings(frames).groups)) == 60


def test_simple_patterns_that_agree_by_chance_are_no_video(tmp_path):
    blocks = np.random.default_rng(0).integers(0, 255, (60, 3, 4), np.uint8)
    images = [Image.fromarray(each).resize((64, 48), Image.Resampling.NEAREST) for each in blocks]
    frames = [saved(tmp_path, f"{i}.png", image) for i, image in enumerate(images)]
    assert len(set(find_siblings(frames).groups)) == 60


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("p{0}_jpg.rf.{1}f.jpg", lambda image: image.rotate(30)),
        ("aug_{1}_p{0}.jpg", lambda image: image.rotate(30)),
        ("p{0}_tilt_left.jpg", lambda image: image.rotate(30)),
        ("augmented/p{0}_rot30.jpg", lambda image: image.rotate(30)),
        ("other/{1}.jpg", lambda image: image),
        ("other/{1}.png", lambda image: image.resize((200, 200)).point(lambda v: 0.8 * v)),
        ("other/{1}.jpg", lambda image: image.transpose(Image.Transpose.TRANSPOSE)),
    ],
)
def test_copies_stay_with_their_original(tmp_path, name, change):
    frames = [saved(tmp_path, f"p{i}.jpg", view(i)) for i in range(20)]
    frames += [saved(tmp_path, name.format(i, 7 * i % 20), change(view(i))) for i in range(20)]
    assert find_siblings(frames).groups.tolist() == [*range(20)] * 2


def test_a_stated_video_counts_whatever_its_frames_show(tmp_path):
    frames = [replace(saved(tmp_path, f"{i}.jpg", view(i)), video=f"v{i % 3}") for i in range(9)]
    assert find_siblings(frames).groups.tolist() == [0, 1, 2] * 3


@pytest.mark.parametrize("own_splits", [False, True])
def test_of_one_clip_the_end_is_tested_after_a_gap(tmp_path, own_splits):
    splits = ["test" if own_splits and i % 5 == 0 else "train" for i in range(60)]
    frames = [
        saved(tmp_path, f"{split}/frame_{i}.jpg", view(0, left=9 * i), split)
        for i, split in enumerate(splits)
    ]
    pool, test, notes = split_up(frames)
    assert (sorted(pool), sorted(test)) == ([*range(42)], [*range(48, 60)])
    assert "label more clips" in notes
    assert ("split anew" in notes) == own_splits


def test_overlapping_splits_are_reported_and_only_a_protocol_keeps_them(tmp_path):
    frames = [saved(tmp_path, f"train/a{i}.png", view(i), "train") for i in range(20)]
    frames += [saved(tmp_path, f"test/b{i}.png", view(16 + i), "test") for i in range(6)]
    ((words, count),) = split_overlaps(frames, look=False).items()
    assert (count, words[:11], words[-8:]) == (4, "test images", "in train")
    for settings, size in [(SETTINGS, 16), (preset_settings("bccd").split, 20)]:
        pool, test, notes = split_up(frames, settings)
        assert (pool.tolist(), len(test)) == ([*range(size)], 6)
        assert f"4 {words}" in notes


def test_published_protocols_group_nothing():
    grouping = {name for name in preset_names() if preset_settings(name).split.group}
    assert grouping == {"demo", "custom", "aquarium-boxes"}


@needs_real_data
def test_real_photos_with_running_numbers_are_no_video():
    frames = read_labels(SHARED / "bccd").frames
    assert len(set(find_siblings(frames).groups)) > 0.98 * len(frames)


def test_plain_names_lose_an_uploads_prefix_and_nothing_that_looks_like_one():
    kept = ["b1c66a42-6f7d68ca", "20240131-noon", "0c0ffee0-001", "0c0ffee0-002"]
    uploaded = ["1a2b3c4d-clip_1", "5e6f7a8b-b1c66a42-6f7d68cb", "9c0d1e2f-a_jpg.rf.5d41"]
    frames = [RawFrame(f"{name}.jpg", Path(), []) for name in kept + uploaded]
    assert plain_names(frames) == [*kept, "clip_1", "b1c66a42-6f7d68cb", "a"]


def test_frames_that_a_round_took_from_one_video_are_one_clip():
    names = [frame_name(f"{clip}.mp4", clip * 8, at) for clip in "ab" for at in (1.0, 90.0)]
    frames = [RawFrame(name, Path(), []) for name in names]
    assert find_siblings(frames, look=False).groups.tolist() == [0, 0, 1, 1]
