"""Interruptions, full disks, stale state and second runs."""

import errno
import json
import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

from aldet import api
from aldet.datasets.pixels import file_digest
from aldet.records.errors import AldetError
from aldet.records.files import load
from aldet.runtime import journal, scratch
from aldet.runtime.device import BATCH_PIXELS
from aldet.study.folder import Scores
from aldet.study.preset import preset_text
from aldet.study.run import run_cycle, run_study
from aldet.study.score import score
from aldet.study.train import train
from aldet.training import state
from tests.making import TINY, merged, picture, tiny_settings

SHORT = {"train": {"min_steps": 8}}  # the third save is the last


@pytest.fixture(autouse=True)
def saving_often(monkeypatch):
    monkeypatch.setattr(state, "AFTER_AN_EPOCH", 0)
    monkeypatch.setattr(state, "SAVING_SHARE", float("inf"))
    monkeypatch.setattr(journal, "SAVE_AFTER", 0)
    monkeypatch.setitem(BATCH_PIXELS, "cpu", 3 * 128 * 80)


@pytest.fixture
def fill_disk(monkeypatch):
    """The nth write from now on stops half way, as on a full disk."""
    write = Path.write_bytes

    def at(n):
        calls = count(1)

        def half(path, data):
            if next(calls) != n:
                return write(path, data)
            write(path, data[: len(data) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(Path, "write_bytes", half)

    return at


def fails(step, *arguments, **options):
    with pytest.raises(OSError, match="No space"):
        step(*arguments, **options)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"model": {"detector": "ssd"}, "train": {"optimiser": "sgd", "augment": {"ssd": True}}},
        {"train": {"optimiser": "adamw"}},
    ],
)
def test_training_goes_on_from_its_last_epoch_to_the_same_bits(copy, fill_disk, capsys, changes):
    study = replace(copy, settings=tiny_settings(**merged(SHORT, changes)))
    train(study, 1)
    undisturbed = study.model_file(1).read_bytes()
    shutil.rmtree(study.root / ".aldet")
    fill_disk(3)
    fails(train, study, 1)
    assert not study.model_file(1).parent.exists()
    train(study, 1)
    assert "Resuming after step 6\n" in capsys.readouterr().out
    assert study.model_file(1).read_bytes() == undisturbed


@pytest.mark.parametrize("utility", ["bald", "ppal"])
def test_scoring_goes_on_from_its_last_page(copy, fill_disk, capsys, utility):
    study = replace(copy, settings=tiny_settings(utility=utility))
    score(study, 1)
    undisturbed = load(study.scores_file(1), Scores).scores
    shutil.rmtree(study.root / ".aldet")
    fill_disk(3)
    fails(score, study, 1)
    score(study, 1)
    assert "Resuming after 6 images" in capsys.readouterr().out
    assert load(study.scores_file(1), Scores).scores == undisturbed


def test_a_full_disk_at_any_write_leaves_only_whole_files(copy, fill_disk):
    study = replace(copy, settings=tiny_settings(utility="gain", train={"min_steps": 3}))
    run_cycle(study, 1)
    undisturbed = study.selection(1), study.model_file(1).read_bytes()
    for write in count(1):
        shutil.rmtree(study.root / ".aldet")
        fill_disk(write)
        try:
            run_cycle(study, 1)
            break
        except OSError:
            assert not list(study.root.rglob(".partial-*"))
            assert all(json.loads(f.read_bytes()) for f in study.root.glob("*/*/**/c01.json"))
    assert write > 10
    assert (study.selection(1), study.model_file(1).read_bytes()) == undisturbed


@pytest.mark.parametrize("change", ["setting", "label", "image", "code"])
def test_state_left_by_anything_else_is_not_resumed(copy, fill_disk, capsys, monkeypatch, change):
    copy = replace(copy, settings=tiny_settings(train={"min_steps": 4}))
    fill_disk(2)
    fails(train, copy, 1)
    assert list(copy.root.glob(".aldet/**/state.safetensors"))
    folder = copy.labelled_folder(1)
    if change == "setting":
        copy = replace(copy, settings=tiny_settings(train={"min_steps": 4, "lr": 0.001}))
    elif change == "label":
        replace(copy.labels(1), boxes=copy.labels(1).boxes + 1).save(folder / "labels.npz")
    elif change == "image":
        listing, old = folder / "images.json", copy.labelled(1).images[0]
        new = file_digest(picture(copy.data / old.file, (old.width, old.height)))
        listing.write_text(listing.read_text().replace(old.digest, new))
    else:
        monkeypatch.setattr(scratch, "RUNNING_CODE", "edited")
    train(copy, 1)
    assert "Resuming" not in capsys.readouterr().out


def test_a_second_run_in_the_same_folder_is_refused(copy):
    with copy.locked(), pytest.raises(AldetError, match="Another run is at work in this folder"):
        run_study(copy)


def test_select_goes_on_after_an_interruption(finished, tmp_path, fill_disk, capsys):
    (tmp_path / "params.yaml").write_text(preset_text("demo", TINY))
    given = {"pool": finished.data / "images/100k/train", "params": tmp_path / "params.yaml"}
    given |= {"labels": finished.data / "labels/det_20/det_val.json", "images": 3}
    undisturbed, out = api.select(**given, out=tmp_path / "a/round"), tmp_path / "b/round"
    for write in (5, 12):  # in training, and then in scoring
        fill_disk(write)
        fails(api.select, **given, out=out)
        assert not out.exists()
    assert api.select(**given, out=out).picks == undisturbed.picks
    said = [line for line in capsys.readouterr().out.splitlines() if "Resuming" in line]
    assert said == ["Resuming after step 4", "Resuming after 6 images"]  # the model was kept
    assert list(out.parent.iterdir()) == [out]
