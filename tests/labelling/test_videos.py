import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from aldet import api
from aldet.datasets import video
from aldet.datasets.frames import Frame, closing_videos, frame_name, moment_named
from aldet.datasets.pixels import file_digest, load_image
from aldet.detectors.families import FAMILIES
from aldet.labelling.exclusions import NEIGHBOUR
from aldet.labelling.notes import LiveNotes
from aldet.labelling.pool import list_pool
from aldet.labelling.spreading import spread
from aldet.records.errors import AldetError
from tests.labelling.fixed import Fixed
from tests.labelling.making import coco_file, names, pool_of, reasons

RATE = 5


def scene(number, seed=0):
    blocks = np.random.default_rng([seed, number]).integers(0, 256, (3, 4, 3), np.uint8)
    return blocks.repeat(16, 0).repeat(16, 1)


def clip(path, seconds, seed=0, codec="libx264", prepare=None, options=None, rate=RATE):
    """64 x 48 pixels, with another scene in each frame."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, rate, width=64, height=48, pix_fmt="yuv420p")
        stream.codec_context.gop_size, stream.codec_context.thread_count = 12, 1
        if prepare:
            prepare(stream)
        for number in range(round(seconds * rate)):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene(number, seed), "rgb24")))
        container.mux(stream.encode())
    return path


def select(pool, out, images=4, **more):
    return api.select(pool, out, images=images, **{"strategy": "random"} | more)


def frames_of(path, fps=1):
    return list(list_pool(path, fps, LiveNotes()).frames.values())


def shows(picture, expected):
    return np.abs(np.asarray(picture, float) - expected).mean() < 20


@pytest.fixture
def passes(monkeypatch):
    """Where each pass over a video began."""
    starts, samples = [], video.samples

    def counted(path, fps, start=0):
        starts.append(start)
        return samples(path, fps, start)

    monkeypatch.setattr(video, "samples", counted)
    return starts


def test_only_the_chosen_frames_are_written_and_each_shows_its_time(tmp_path):
    pool = pool_of(tmp_path / "pool", "still.jpg")
    clip(pool / "day 1/drive.MP4", 4)
    told = []
    batch = select(pool, tmp_path / "out", 5, strategy="edges", on_note=told.append)
    assert told == batch.notes == ["Note: 4 frames were sampled from 1 video, at 1 a second"]
    table = pd.read_csv(tmp_path / "out/selected.csv").set_index("image")
    assert table.loc["still.jpg", ["video", "seconds"]].isna().all()
    table = table.drop("still.jpg").sort_index()
    assert (set(table.video), list(table.seconds)) == ({"day 1/drive.MP4"}, [0, 1, 2, 3])
    assert (
        table.index[3]
        == f"day 1/drive_{file_digest(pool / table.video.iloc[0])[:8]}_00h00m03s000.jpg"
    )
    for name, seconds in table.seconds.items():
        assert shows(Image.open(tmp_path / "out/images" / name), scene(int(seconds * RATE)))
    # So the features that were stored for a frame serve its labelled copy.
    assert all(file_digest(tmp_path / "out/images" / p.image) == p.digest for p in batch.picks)
    assert len(list(pool.rglob("*.*"))) == 2
    select(pool / "day 1/drive.MP4", tmp_path / "other/out", 2)
    assert len(list((tmp_path / "other/out/images").iterdir())) == 2


@pytest.mark.parametrize(
    ("fps", "times"), [(0.5, [0]), (2, [0, 0.6, 1, 1.6]), (60, np.arange(10) / RATE)]
)
def test_frames_are_sampled_at_the_rate(tmp_path, fps, times):
    assert [f.seconds for f in frames_of(clip(tmp_path / "a.mkv", 2), fps)] == pytest.approx(times)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirror", [False, True])
def test_frames_are_turned_and_stretched_as_a_player_shows_them(tmp_path, degrees, mirror):
    def prepare(stream):
        stream.set_display_rotation(degrees, hflip=mirror)  # anticlockwise, and then mirrored
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    ((_, picture),) = video.samples(clip(tmp_path / "a.mov", 0.4, prepare=prepare), 1)
    expected = np.rot90(scene(0).repeat(2, 1), degrees // 90)
    assert shows(picture, expected[:, ::-1] if mirror else expected)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.ts", "libx264"), ("a.avi", "libx264"), ("a.flv", "flv")],
)
def test_frames_are_read_in_one_pass_and_also_in_any_order(tmp_path, passes, name, codec):
    frames = frames_of(clip(tmp_path / name, 45, codec=codec))
    assert len(frames) in (45, 46)
    passes.clear()
    with closing_videos(), ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda frame: load_image(tmp_path, frame, [64, 48]), frames))
    assert passes == [0]
    for index in (40, 13, 27):
        with closing_videos():
            load_image(tmp_path, frames[index], [64, 48])  # it checks the digest
    assert passes[1] == frames[40].seconds


def test_joined_recordings_keep_all_their_frames(tmp_path):
    parts = [clip(tmp_path / f"{seed}.ts", 12, seed).read_bytes() for seed in (1, 2)]
    (tmp_path / "both.ts").write_bytes(b"".join(parts))
    frames = frames_of(tmp_path / "both.ts")
    assert [frame.seconds for frame in frames] == list(range(24))
    with closing_videos():
        assert shows(load_image(tmp_path, frames[20], [64, 48]), scene(8 * RATE, 2))


def test_a_video_is_listed_once_and_a_changed_one_is_noticed(tmp_path, passes):
    path = clip(tmp_path / "a.mp4", 2, seed=77)
    frames = frames_of(path)
    assert (frames_of(path), passes) == (frames, [0])
    clip(path, 2, seed=78)
    with closing_videos(), pytest.raises(AldetError, match="has changed"):
        frames[1].read(tmp_path)


def test_broken_videos_are_skipped_with_their_reasons(tmp_path):
    pool = tmp_path / "pool"
    shutil.copy(clip(pool / "good.mp4", 2), pool / "same.mp4")
    (pool / "empty.mp4").touch()
    for name, options in [("a.mp4", {}), ("b.mp4", {"movflags": "faststart"}), ("c.mkv", {})]:
        whole = clip(pool / name, 12, 1, options=options).read_bytes()
        (pool / name).write_bytes(whole[: len(whole) * 2 // 3])
    whole = clip(pool / "d.mp4", 12, 2).read_bytes()
    (pool / "d.mp4").write_bytes(whole[:5000] + bytes(1000) + whole[6000:])
    batch = select(pool, tmp_path / "out", 10)
    assert {pick.video for pick in batch.picks} == {"good.mp4"}
    why = {skip.image: skip.detail for skip in batch.skipped}
    assert why["a.mp4"] == why["empty.mp4"] == "it is no video, or its header or index is damaged"
    assert all(" s" in why[name] for name in ("b.mp4", "d.mp4"))
    assert why["c.mkv"].startswith("it is cut off after") and why["c.mkv"].endswith("of 12.0 s")
    assert why["same.mp4"] == "good.mp4"
    with pytest.raises(AldetError, match=r"no readable video.\s+c.mkv: it is cut off"):
        select(pool / "c.mkv", tmp_path / "none")


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile real.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nreal.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_no_video(tmp_path, text):
    clip(tmp_path / "real.ts", 2)
    (tmp_path / "list.mp4").write_text(text)
    with pytest.raises(AldetError, match="it is no video"):
        frames_of(tmp_path / "list.mp4")


def moments(batch):
    return sorted(pick.seconds for pick in batch.picks)


@pytest.mark.parametrize("by", ["batch", "names", "bytes"])
def test_later_rounds_avoid_a_frame_and_its_neighbours(tmp_path, by):
    clip(tmp_path / "pool/a.mp4", 8)
    (pick,) = select(tmp_path / "pool", tmp_path / "rounds/1", 1).picks
    (tmp_path / "pool/a.mp4").rename(tmp_path / "pool/renamed.mp4")
    pool, given = (tmp_path / "pool").rename(tmp_path / "moved"), {}
    if by != "batch":
        name = "other.jpg" if by == "bytes" else pick.image[:-4] + "_jpg.rf.0123abcd.jpg"
        copy = (tmp_path / "rounds/1/images" / pick.image).rename(tmp_path / name)
        if by == "names":
            Image.open(copy).resize((32, 32)).save(copy)
        given = {"labels": coco_file(tmp_path / "labels.json", {name: ["car"]}), "earlier": []}
    batch = select(pool, tmp_path / "rounds/2", 99, fps=RATE, strategy="edges", **given)
    times = np.arange(8 * RATE) / RATE
    assert moments(batch) == pytest.approx(times[np.abs(times - pick.seconds) > 1.5])
    reason = "handed out earlier" if by == "batch" else "already labelled"
    assert set(reasons(batch).values()) == {reason, NEIGHBOUR}


def test_another_video_of_the_same_name_is_new(tmp_path):
    first = select(clip(tmp_path / "a.mp4", 2), tmp_path / "1")
    with pytest.raises(AldetError, match="lower --min-gap"):
        select(tmp_path / "a.mp4", tmp_path / "2", fps=2)
    second = select(clip(tmp_path / "a.mp4", 2, seed=1), tmp_path / "2")
    assert moments(second) == [0, 1] and not {*names(first)} & {*names(second)}


def test_a_name_gives_its_time_back():
    name = frame_name("day.1/é.v2.mp4", "0123abcd", 360_062.5)
    assert name == "day.1/é.v2_0123abcd_100h01m02s500.jpg"
    assert moment_named(name) == ("0123abcd", 360_062.5)
    assert moment_named("0123abcd_00h00m00s000/photo.jpg") is None


def test_a_batch_spreads_over_clips_and_time():
    frames = {
        f"{name}{n}": Frame(f"{name}{n}", name, 1, 1, "", clip=name, seconds=n, fps=1)
        for name in "abc"
        for n in range(20)
    }
    scores = {name: -float(place) for place, name in enumerate([*frames, "still"])}
    order = spread(scores, frames, 6)
    assert list(order)[:10] == ["a0", "a5", "a10", "b0", "b5", "b10", "c0", "c5", "c10", "still"]
    assert order == scores


def test_predictions_in_a_video_can_be_selected_from(tmp_path, monkeypatch):
    path = clip(tmp_path / "a.mp4", 3)
    monkeypatch.setitem(FAMILIES, "fixed", Fixed)
    found = api.predict(path, tmp_path / "found.json", model="fixed:trained")
    listed = json.loads((tmp_path / "found.json").read_text())["images"]
    assert [(i["video"], i["seconds"]) for i in listed] == [("a.mp4", n) for n in range(3)]
    batch = select(path, tmp_path / "out", 3, detections=tmp_path / "found.json")
    assert sorted(names(batch)) == [image.id for image in found.images]
    assert [pick.boxes for pick in batch.picks] == [boxes[:1] for boxes in found.boxes]


@pytest.mark.parametrize("given", [{"fps": 0}, {"fps": float("nan")}, {"min_gap": -1}])
def test_a_wrong_rate_or_gap_is_refused(tmp_path, given):
    with pytest.raises(AldetError, match=r"--fps|--min-gap"):
        select(pool_of(tmp_path / "pool", "a.jpg"), tmp_path / "out", **given)
